#include "trace/index/turns.h"

#include "base/text.h"
#include "trace/index/task_cutter.h"

// Linux on x86 makes the next task the current one here.
#define SWITCH_FUNCTION "__switch_to"

struct turn_row {
	uint64_t start, count, tsc;
	uint32_t cpu, pid, tid; // each may be TD_NONE
};

static void write_row(struct td_index_db *db, uint64_t thread_tid, const struct turn_row *row)
{
	if (row->count)
		td_index_run(db, "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", thread_tid,
			     row->start, row->count, td_index_address_key(row->tsc), row->cpu,
			     row->pid, row->tid);
}

// Outside kernel mode, a thread is a task, and its pieces were cut at the switches.
static void write_user_thread(struct td_timeline *timeline, size_t id)
{
	const struct td_timeline_thread *thread = &timeline->threads.items[id];
	struct turn_row open = { 0 };
	const struct td_turn *turn = NULL;
	td_index_each (piece, timeline->db,
		       "SELECT start, count, tsc, track FROM pieces WHERE thread = ? AND count"
		       " ORDER BY start, number",
		       id) {
		const struct td_track *track =
			&timeline->source->tracks.items[td_index_u32(&piece, 3)];
		uint64_t tsc = td_index_u64(&piece, 2);
		const struct td_turn *next = td_source_owner(timeline->source, track, tsc).turn;
		uint32_t cpu = track->cpu ? track->cpu->id : TD_NONE;
		if (!open.count || next != turn || cpu != open.cpu) {
			write_row(timeline->db, thread->tid, &open);
			open = (struct turn_row){ .start = td_index_u64(&piece, 0),
						  .count = 0,
						  .tsc = tsc,
						  .cpu = cpu,
						  .pid = (uint32_t)thread->pid,
						  .tid = (uint32_t)thread->tid };
		}
		turn = next;
		open.count += td_index_u64(&piece, 1);
	}
	write_row(timeline->db, thread->tid, &open);
}

// Leaves *ret alone unless it has a symbol, and ran.
static struct td_error *find_switch_function(struct td_timeline *timeline, uint64_t *ret)
{
	struct td_codemap *code = &timeline->source->code;
	td_vec_each (block, &timeline->counts.ran) {
		const struct td_region *region = &code->regions.items[block->region];
		struct td_functions *functions = NULL;
		TD_TRY(td_codemap_functions(code, region->module, &functions));
		uint64_t address = block->address - region->bias;
		uint32_t function = td_functions_find(functions, address).function;
		if (td_functions_entry(functions, function) == address &&
		    td_text_equal(td_functions_name(functions, function), SWITCH_FUNCTION))
			*ret = block->address;
	}
	return NULL;
}

struct segment_start {
	uint64_t psb, index, tsc;
};

// The pass over one CPU of a kernel trace.
struct cpu_pass {
	struct td_source *source;
	const struct td_track *track;
	uint64_t switch_address; // or 0
	struct td_decoder *decoder;
	struct td_flow flow;
	struct td_schedule schedule;
	struct td_task_cutter cutter;
	TD_VEC(struct segment_start) segments;
};

static void cpu_pass_deinit(struct cpu_pass *pass)
{
	td_decoder_free(pass->decoder);
	td_flow_deinit(&pass->flow);
	td_schedule_deinit(&pass->schedule);
	td_vec_free(&pass->cutter.cuts);
	td_vec_free(&pass->segments);
}

static struct td_error *cut_flow(struct cpu_pass *pass, uint64_t index, uint64_t end_tsc)
{
	const struct td_flow *flow = &pass->flow;
	size_t tick = 0;
	for (size_t i = 0; i < flow->blocks.count; i++) {
		for (; tick < flow->ticks.count && flow->ticks.items[tick].position <= i; tick++)
			TD_TRY(td_task_cutter_time(&pass->cutter, index,
						   TD_MIN(flow->ticks.items[tick].tsc, end_tsc)));
		const struct td_block *block = &pass->source->blocks.items[flow->blocks.items[i]];
		if (pass->switch_address && block->address == pass->switch_address)
			TD_TRY(td_task_cutter_switch(
				&pass->cutter, index,
				tick < flow->ticks.count ? flow->ticks.items[tick].tsc : end_tsc));
		index += block->count;
	}
	return NULL;
}

// Decodes it again only if a task may end in it.
static struct td_error *cut_segment(struct cpu_pass *pass, const struct segment_start *start,
				    uint64_t end_tsc)
{
	TD_TRY(td_task_cutter_time(&pass->cutter, start->index, start->tsc));
	bool is_due = td_task_cutter_is_due(&pass->cutter, end_tsc);
	if (!is_due && (!pass->switch_address || td_task_cutter_is_covered(&pass->cutter)))
		return NULL;
	struct td_segment segment = td_segment_at(pass->track, start->psb);
	TD_TRY(td_decode(pass->decoder, &segment, is_due ? TD_DECODE_TICKS : 0, &pass->flow));
	return cut_flow(pass, start->index, end_tsc);
}

static struct td_error *read_schedule(struct cpu_pass *pass, struct td_warnings *warnings)
{
	const struct td_track *track = pass->track;
	TD_CLEANUP(td_file_unmap) struct td_bytes records = { 0 };
	if (track->cpu->switches_file && track->clock->time_mult)
		TD_TRY(td_files_map(&pass->source->files, track->cpu->switches_file, &records));
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_schedule_read(records, track->clock, &pass->schedule);
	if (!err || err->code != TD_INVALID)
		return TD_TAKE(err);
	return td_warn(warnings, "bad-switches", "the tasks on CPU %u are unknown: %s",
		       track->cpu->id, err->message);
}

static struct td_error *cut_cpu(struct cpu_pass *pass, struct td_index_db *db, uint32_t id)
{
	td_index_each (row, db,
		       "SELECT psb, start, tsc FROM pieces WHERE thread = ? AND NOT continues"
		       " ORDER BY start, number",
		       id)
		TD_TRY(td_vec_push(&pass->segments, (struct segment_start){
							    td_index_u64(&row, 0),
							    td_index_u64(&row, 1),
							    td_index_u64(&row, 2),
						    }));
	// Without a time, the first task would seem to have run everything.
	if (pass->schedule.turns.count < 2 || !pass->segments.count ||
	    !td_vec_last(&pass->segments)->tsc)
		return td_vec_resize(&pass->cutter.cuts, 1);
	TD_TRY(td_decoder_new(pass->source, &pass->decoder));
	pass->cutter.schedule = &pass->schedule;
	td_vec_each (start, &pass->segments)
		TD_TRY(cut_segment(pass, start,
				   start == td_vec_last(&pass->segments) ? UINT64_MAX :
									   start[1].tsc));
	return NULL;
}

static void write_cuts(const struct cpu_pass *pass, struct td_index_db *db, uint64_t instructions)
{
	uint32_t cpu = pass->track->cpu->id;
	struct turn_row open = { .cpu = cpu, .pid = TD_NONE, .tid = TD_NONE };
	td_vec_each (cut, &pass->cutter.cuts) {
		const struct td_turn *turn = cut->turn;
		uint32_t pid = turn ? turn->pid : TD_NONE, tid = turn ? turn->tid : TD_NONE;
		if (pid == open.pid && tid == open.tid)
			continue;
		open.count = cut->start - open.start;
		write_row(db, cpu, &open);
		open = (struct turn_row){ .start = cut->start,
					  .count = 0,
					  .tsc = turn ? turn->from_tsc : open.tsc,
					  .cpu = cpu,
					  .pid = pid,
					  .tid = tid };
	}
	open.count = instructions - open.start;
	write_row(db, cpu, &open);
}

struct td_error *td_turns_write(struct td_timeline *timeline, struct td_warnings *warnings)
{
	if (timeline->source->bundle->mode != TD_KERNEL) {
		for (size_t id = 0; id < timeline->threads.count; id++)
			write_user_thread(timeline, id);
		return NULL;
	}
	uint64_t switch_address = 0;
	TD_TRY(find_switch_function(timeline, &switch_address));
	td_vec_each (track, &timeline->source->tracks) {
		TD_CLEANUP(cpu_pass_deinit)
		struct cpu_pass pass = { timeline->source, track, switch_address };
		uint32_t id = td_map_get(&timeline->thread_by_tid, track->tid);
		TD_TRY(read_schedule(&pass, warnings));
		TD_TRY(cut_cpu(&pass, timeline->db, id));
		write_cuts(&pass, timeline->db, timeline->threads.items[id].instructions);
	}
	return NULL;
}
