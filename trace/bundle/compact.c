#include "trace/bundle/compact.h"

#include "trace/bundle/switches.h"

struct td_error *td_compactor_init(struct td_compactor *compactor, const struct td_bundle *bundle)
{
	td_vec_each (process, &bundle->processes) {
		TD_TRY(td_map_put(&compactor->pids, process->pid, 0));
		td_vec_each (thread, &process->threads)
			TD_TRY(td_map_put(&compactor->tids, thread->tid, 0));
	}
	return NULL;
}

void td_compactor_deinit(struct td_compactor *compactor)
{
	td_map_free(&compactor->pids);
	td_map_free(&compactor->tids);
}

static bool is_switch(const struct td_switch *record)
{
	return record->kind == TD_SWITCH_IN || record->kind == TD_SWITCH_OUT;
}

static bool is_listed(const struct td_compactor *compactor, const struct td_switch *record)
{
	return is_switch(record) && (td_map_get(&compactor->pids, record->pid) != TD_NONE ||
				     td_map_get(&compactor->tids, record->tid) != TD_NONE);
}

static struct td_error *peek_switch(struct td_bytes switches, size_t offset, struct td_switch *ret)
{
	do
		TD_TRY(td_switch_next(switches, &offset, ret));
	while (!is_switch(ret) && ret->kind != TD_SWITCH_END);
	return NULL;
}

struct td_error *td_compactor_filter(const struct td_compactor *compactor, struct td_bytes switches,
				     struct td_writer *out, size_t *ret_size)
{
	size_t size = 0;
	bool listed_task_runs = false;
	for (size_t offset = 0; offset < switches.size;) {
		struct td_switch record, next;
		TD_TRY(td_switch_next(switches, &offset, &record));
		bool keep = record.kind == TD_SWITCH_LOST;
		if (is_switch(&record)) {
			TD_TRY(peek_switch(switches, offset, &next));
			bool listed = is_listed(compactor, &record);
			keep = listed || listed_task_runs ||
			       (next.kind == TD_SWITCH_OUT && is_listed(compactor, &next));
			listed_task_runs = listed && record.kind == TD_SWITCH_IN;
		}
		if (keep && out)
			td_write(out, record.record.data, record.record.size);
		size += keep ? record.record.size : 0;
	}
	*ret_size = size;
	return NULL;
}
