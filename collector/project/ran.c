#include "collector/project/ran.h"

#include <fcntl.h>

#include "trace/bundle/psb.h"
#include "trace/pt/decoder.h"

TD_DEFINE_CLEANUP(struct td_decoder, td_decoder_free)

static struct td_error *decode_from(struct td_decoder *decoder, const struct td_track *track,
				    uint64_t offset)
{
	TD_CLEANUP(td_flow_deinit) struct td_flow flow = { 0 };
	for (offset = td_psb_find(track->bytes, offset); offset < track->bytes.size;) {
		struct td_segment segment = td_segment_at(track, offset);
		TD_TRY(td_decode(decoder, &segment, TD_DECODE_STRIDES, &flow));
		td_decoder_trim(decoder);
		offset = segment.next;
	}
	return NULL;
}

// The decoder makes a block when it first meets one, so its table is the answer.
static struct td_error *list_blocks(struct td_source *source, struct td_ran_code *ran)
{
	uint32_t count = td_blocks_count(&source->blocks);
	for (uint32_t i = TD_NO_BLOCK + 1; i < count; i++) {
		const struct td_block *block = &source->blocks.items[i];
		const struct td_region *region = &source->code.regions.items[block->region];
		uint64_t start = block->address - region->bias;
		TD_TRY(td_vec_push(&ran->modules.items[region->module],
				   (struct td_interval){ start, start + block->size }));
	}
	td_vec_each (module, &ran->modules)
		TD_TRY(td_intervals_flatten(module));
	return NULL;
}

struct td_error *td_ran_code_find(const struct td_bundle *bundle, struct td_ran_code *ran)
{
	TD_TRY(td_vec_resize(&ran->modules, bundle->modules.count));
	int here = AT_FDCWD;
	struct td_files files = td_files_in_folder(&here);
	TD_CLEANUP(td_source_deinit) struct td_source source = { 0 };
	TD_TRY(td_source_init(&source, bundle, &files));
	uint64_t total_bytes = 0;
	td_vec_each (track, &source.tracks) {
		TD_TRY(td_source_load_track(&source, track));
		total_bytes += track->bytes.size;
	}
	bool fits = total_bytes <= TD_RAN_BUDGET_BYTES;
	TD_CLEANUP(td_decoder_freep) struct td_decoder *decoder = NULL;
	TD_TRY(td_decoder_new(&source, &decoder));
	td_vec_each (track, &source.tracks) {
		uint64_t size = track->bytes.size;
		uint64_t share =
			fits ? size : TD_MIN(size, TD_RAN_BUDGET_BYTES / source.tracks.count);
		TD_TRY(decode_from(decoder, track, size - share));
	}
	TD_TRY(list_blocks(&source, ran));
	ran->is_complete = fits;
	return NULL;
}

void td_ran_code_deinit(struct td_ran_code *ran)
{
	td_vec_each (module, &ran->modules)
		td_vec_free(module);
	td_vec_free(&ran->modules);
}
