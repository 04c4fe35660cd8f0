#include "trace/index/plan.h"

#define CHUNK_BYTES (256 << 10)

// Moves a track on to the first PSB at or after `from`.
static void advance(struct td_plan *plan, uint32_t number, uint64_t from)
{
	const struct td_track *track = &plan->source->tracks.items[number];
	struct td_plan_track *planned = &plan->tracks.items[number];
	planned->next = td_psb_find(track->bytes, from);
	if (planned->next == track->bytes.size) {
		planned->order = UINT64_MAX;
	} else if (plan->source->bundle->mode == TD_PER_CPU) {
		struct td_segment rest = { track, planned->next, track->bytes.size };
		struct td_scanner scanner = td_segment_scanner(&rest);
		td_scanner_read_header(&scanner);
		planned->order = TD_MAX(planned->order, TD_MIN(scanner.tsc, UINT64_MAX - 1));
	}
}

// Returns its order.
static uint64_t choose_upcoming(struct td_plan *plan)
{
	// Without merging, the tracks before the current one are done.
	bool merges = plan->source->bundle->mode == TD_PER_CPU;
	uint32_t first = merges ? 0 : plan->upcoming;
	uint64_t least = UINT64_MAX;
	plan->upcoming = TD_NONE;
	for (uint32_t i = first; i < plan->tracks.count && least; i++) {
		if (plan->tracks.items[i].order < least) {
			least = plan->tracks.items[i].order;
			plan->upcoming = i;
		}
	}
	return least;
}

struct td_error *td_plan_init(struct td_plan *plan, const struct td_source *source)
{
	*plan = (struct td_plan){ .source = source };
	TD_TRY(td_vec_resize(&plan->tracks, source->tracks.count));
	for (uint32_t i = 0; i < plan->tracks.count; i++)
		advance(plan, i, 0);
	choose_upcoming(plan);
	return NULL;
}

void td_plan_deinit(struct td_plan *plan)
{
	td_vec_free(&plan->tracks);
}

uint64_t td_plan_next(struct td_plan *plan, struct td_chunk *chunk)
{
	const struct td_plan_track *planned = &plan->tracks.items[plan->upcoming];
	chunk->track = plan->upcoming;
	chunk->begin = planned->next;
	chunk->first_order = planned->order;
	advance(plan, chunk->track, chunk->begin + CHUNK_BYTES);
	chunk->end = planned->next;
	chunk->last_order = plan->source->bundle->mode == TD_PER_CPU ? planned->order : 0;
	return choose_upcoming(plan);
}
