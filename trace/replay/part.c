#include "trace/replay/part.h"

#include <inttypes.h>

#include "base/search.h"
#include "base/text.h"
#include "trace/pt/segment.h"

// The offsets of the first and the last PSB that are kept of a track.
struct reach {
	uint64_t first, last;
	bool is_used;
};

struct slice {
	uint64_t start, end, psb;
	uint32_t track;
	bool is_tied; // to the one before: a segment has pieces on both sides of its start
};

struct cutter {
	struct td_part *part;
	const struct td_bundle *whole;
	const struct td_replay_thread *thread;
	TD_VEC(struct slice) slices; // the thread's pieces
	TD_VEC(struct reach) reaches;
	TD_VEC(uint32_t) module_numbers; // in the part, plus one
};

static void cutter_deinit(struct cutter *cutter)
{
	td_vec_free(&cutter->slices);
	td_vec_free(&cutter->reaches);
	td_vec_free(&cutter->module_numbers);
}

// A thread may leave a CPU, and come back to it within one segment.
static struct td_error *read_slices(struct cutter *cutter)
{
	struct td_trace *trace = cutter->thread->trace;
	TD_AUTO_VEC TD_VEC(size_t) next_on_track = { 0 }; // 0 for none
	TD_TRY(td_vec_resize(&next_on_track, trace->source.tracks.count));
	td_index_each (row, &trace->db,
		       "SELECT start, start + count, psb, track FROM pieces WHERE thread = ?"
		       " ORDER BY start, number",
		       cutter->thread->id)
		TD_TRY(td_vec_push(&cutter->slices,
				   (struct slice){ td_index_u64(&row, 0), td_index_u64(&row, 1),
						   td_index_u64(&row, 2), td_index_u32(&row, 3) }));
	TD_TRY(td_index_check(&trace->db));
	struct slice *slices = cutter->slices.items;
	for (size_t i = cutter->slices.count; i--;) {
		size_t next = next_on_track.items[slices[i].track];
		for (size_t j = i + 1; j <= next && slices[next].psb == slices[i].psb; j++)
			slices[j].is_tied = true;
		next_on_track.items[slices[i].track] = i;
	}
	return NULL;
}

// Widens the range until no segment has instructions both in it and outside.
static struct td_error *find_reaches(struct cutter *cutter, uint64_t *start, uint64_t *end)
{
	TD_TRY(read_slices(cutter));
	const struct slice *slices = cutter->slices.items;
	size_t count = cutter->slices.count;
	size_t first = td_count_leading(i, count, slices[i].end <= *start);
	size_t past = td_count_leading(i, count, slices[i].start < *end);
	if (first >= past)
		return td_error_new(TD_INTERNAL, "the index lacks a part of the thread");
	while (slices[first].is_tied)
		first--;
	while (past < count && (slices[past].is_tied || *end == cutter->thread->instructions))
		past++;
	*start = slices[first].start;
	*end = slices[past - 1].end;
	TD_TRY(td_vec_resize(&cutter->reaches, cutter->thread->trace->source.tracks.count));
	for (size_t i = first; i < past; i++) {
		struct reach *reach = &cutter->reaches.items[slices[i].track];
		*reach = (struct reach){ reach->is_used ? reach->first : slices[i].psb,
					 slices[i].psb, true };
	}
	return NULL;
}

// Only the next PSB+ says where a segment's last instructions end, so it is kept too.
static struct td_error *find_end(struct td_trace *trace, uint32_t number, uint64_t psb,
				 uint64_t *ret)
{
	TD_TRY(td_packets_load(&trace->flows.packets, number, psb));
	const struct td_track *track = &trace->source.tracks.items[number];
	struct td_segment segment = td_segment_at(track, psb);
	*ret = segment.next;
	if (!segment.has_stop_ip)
		return NULL;
	struct td_scanner scanner =
		td_segment_scanner(&(struct td_segment){ track, segment.next, track->bytes.size });
	const uint8_t *begin = scanner.at;
	td_scanner_read_header(&scanner);
	*ret += (uint64_t)(scanner.at - begin);
	return NULL;
}

static struct td_error *cut_stream(struct cutter *cutter, struct td_track *track,
				   const struct reach *reach, struct td_stream *stream)
{
	uint64_t end = 0;
	uint32_t number = (uint32_t)(reach - cutter->reaches.items);
	TD_TRY(find_end(cutter->thread->trace, number, reach->last, &end));
	stream->file = track->stream->file;
	stream->has_wrapped = track->stream->has_wrapped;
	td_vec_each (loss, &track->stream->losses) {
		if (loss->offset > reach->first && loss->offset <= end)
			TD_TRY(td_vec_push(
				&stream->losses,
				(struct td_loss){ loss->offset - reach->first, loss->bytes }));
	}
	return td_vec_push(&cutter->part->cuts, (struct td_cut){ stream->file, number, reach->first,
								 end - reach->first });
}

static struct td_error *keep_streams(struct cutter *cutter)
{
	struct td_part *part = cutter->part;
	td_vec_each (reach, &cutter->reaches) {
		struct td_track *track =
			&cutter->thread->trace->source.tracks.items[reach - cutter->reaches.items];
		if (!reach->is_used)
			continue;
		struct td_stream *stream = &part->thread.stream;
		if (track->cpu) {
			struct td_cpu cpu = *track->cpu;
			cpu.stream = (struct td_stream){ 0 };
			TD_TRY(td_vec_push(&part->bundle.cpus, cpu));
			stream = &td_vec_last(&part->bundle.cpus)->stream;
		}
		TD_TRY(cut_stream(cutter, track, reach, stream));
	}
	return NULL;
}

static struct td_error *keep_space(struct cutter *cutter, const struct td_space *from,
				   struct td_space *to)
{
	struct td_bundle *bundle = &cutter->part->bundle;
	td_vec_each (mapping, &from->mappings) {
		uint32_t *number = &cutter->module_numbers.items[mapping->module];
		if (!*number) {
			TD_TRY(td_vec_push(&bundle->modules,
					   cutter->whole->modules.items[mapping->module]));
			*number = (uint32_t)bundle->modules.count;
		}
		TD_TRY(td_vec_push(&to->mappings, *mapping));
		td_vec_last(&to->mappings)->module = *number - 1;
	}
	return NULL;
}

// The thread's process, with the modules that it maps.
static struct td_error *keep_process(struct cutter *cutter)
{
	struct td_part *part = cutter->part;
	TD_TRY(td_vec_resize(&cutter->module_numbers, cutter->whole->modules.count));
	TD_TRY(keep_space(cutter, &cutter->whole->kernel, &part->bundle.kernel));
	part->thread.tid = cutter->thread->tid;
	td_vec_each (process, &cutter->whole->processes) {
		if (process->pid != cutter->thread->pid)
			continue;
		td_vec_each (thread, &process->threads) {
			if (thread->tid == part->thread.tid)
				part->thread.name = thread->name;
		}
		part->process = *process;
		part->process.threads = (__typeof__(process->threads)){ &part->thread, 1 };
		part->process.space = (struct td_space){ 0 };
		part->bundle.processes = (__typeof__(part->bundle.processes)){ &part->process, 1 };
		return keep_space(cutter, &process->space, &part->process.space);
	}
	return NULL;
}

// How the program ended is true of a part only if that holds the end of the thread that failed.
// Above all, a part must never pass for a run that passed, and so become a baseline.
static void keep_ending(struct td_recording *recording, const struct td_replay_thread *thread,
			uint64_t end)
{
	if (end == thread->instructions && recording->signal && recording->has_failing_tid &&
	    recording->failing_tid == thread->tid)
		return;
	recording->has_exit_status = recording->has_failing_tid = recording->timed_out = false;
	recording->signal = NULL;
}

static struct td_error *keep_warnings(struct cutter *cutter, uint64_t start, uint64_t end)
{
	struct td_warnings *warnings = &cutter->part->bundle.warnings;
	td_vec_each (warning, &cutter->whole->warnings.list) {
		if (!td_text_equal(warning->code, "part"))
			TD_TRY(td_warn(warnings, warning->code, "%s", warning->detail));
	}
	return td_warn(warnings, "part",
		       "this is instructions %" PRIu64 " to %" PRIu64 " of thread %" PRIu64
		       " in the trace that it was cut from; add %" PRIu64
		       " to an index here to get the one there",
		       start, end - 1, cutter->thread->tid, start);
}

struct td_error *td_part_cut(struct td_part *part, const struct td_bundle *whole,
			     const struct td_replay_thread *thread, int64_t from, uint64_t count)
{
	uint64_t start = td_thread_index(thread, from);
	if (start == thread->instructions)
		return td_error_new(TD_BAD_ARGUMENT,
				    "thread %" PRIu64 " has %" PRIu64
				    " instructions, so there are none to save from %" PRId64 " on",
				    thread->tid, thread->instructions, from);
	uint64_t end = start + TD_MIN(count, thread->instructions - start);
	struct td_bundle *bundle = &part->bundle;
	*bundle = *whole;
	bundle->modules = (__typeof__(bundle->modules)){ 0 };
	bundle->processes = (__typeof__(bundle->processes)){ 0 };
	bundle->cpus = (__typeof__(bundle->cpus)){ 0 };
	bundle->kernel = (struct td_space){ 0 };
	bundle->warnings = (struct td_warnings){ 0 };
	bundle->attachments.output_file = NULL;

	TD_CLEANUP(cutter_deinit) struct cutter cutter = { part, whole, thread };
	TD_TRY(find_reaches(&cutter, &start, &end));
	TD_TRY(keep_streams(&cutter));
	TD_TRY(keep_process(&cutter));
	keep_ending(&bundle->recording, thread, end);
	return keep_warnings(&cutter, start, end);
}

void td_part_deinit(struct td_part *part)
{
	td_vec_each (cpu, &part->bundle.cpus)
		td_vec_free(&cpu->stream.losses);
	td_vec_free(&part->bundle.cpus);
	td_vec_free(&part->bundle.modules);
	td_vec_free(&part->bundle.kernel.mappings);
	td_warnings_deinit(&part->bundle.warnings);
	td_vec_free(&part->process.space.mappings);
	td_vec_free(&part->thread.stream.losses);
	td_vec_free(&part->cuts);
}
