#include "trace/replay/turns.h"

// ?1 is the pid that rows must have, or -1.
#define OF_PID " AND ?1 IN (pid, -1)"
#define STATEMENTS(column)                                                                      \
	"SELECT " column ", count(*), sum(count), max(tsc), cpu, pid, tid FROM turns"           \
	" WHERE " column " BETWEEN ?2 AND ?3" OF_PID " GROUP BY 1 ORDER BY 1",                  \
		"SELECT thread, start, count, cpu, tid FROM turns WHERE " column " = ?2" OF_PID \
		" ORDER BY tsc, rowid LIMIT ?3 OFFSET ?4"

static const struct {
	const char *groups_sql, *turns_sql;
} levels[TD_LEVEL_COUNT] = {
	[TD_LEVEL_CPUS] = { STATEMENTS("cpu") },
	[TD_LEVEL_TASKS] = { STATEMENTS("tid") },
	[TD_LEVEL_PROCESSES] = { STATEMENTS("pid") },
};

static bool knows_a_task(struct td_trace *trace)
{
	td_index_each (row, &trace->db, "SELECT 1 FROM turns WHERE tid < ?", TD_NONE)
		return true;
	return false;
}

const char *td_level_lack(struct td_trace *trace, enum td_level level)
{
	const struct td_bundle *bundle = &trace->bundle;
	if (level == TD_LEVEL_CPUS && bundle->mode == TD_PER_THREAD)
		return "a per-thread trace does not say which CPU ran what; record per CPU";
	if (level == TD_LEVEL_CPUS || bundle->mode != TD_KERNEL || knows_a_task(trace))
		return NULL;
	if (!bundle->clock.time_mult)
		return "the trace has no \"tscPerfZeroConversion\" to place its context switches by";
	return "no context-switch record covers any instruction; record them, and timestamps";
}

struct td_error *td_turn_groups_read(const struct td_turn_filter *filter, uint64_t first_id,
				     uint64_t limit, struct td_turn_groups *groups)
{
	td_index_each (row, &filter->trace->db, levels[filter->level].groups_sql, filter->pid,
		       first_id, TD_NONE) {
		if (!limit--)
			break;
		struct td_turn_group group = {
			.id = td_index_u32(&row, 0),
			.turns = td_index_u64(&row, 1),
			.instructions = td_index_u64(&row, 2),
			.cpu = td_index_u32(&row, 4),
			.pid = td_index_u32(&row, 5),
			.tid = td_index_u32(&row, 6),
		};
		TD_TRY(td_vec_push(groups, group));
	}
	return td_index_check(&filter->trace->db);
}

struct td_error *td_turn_group_name(const struct td_turn_filter *filter, uint32_t id, char **ret)
{
	bool is_cpu = filter->level == TD_LEVEL_CPUS;
	if (!is_cpu && filter->trace->bundle.mode != TD_KERNEL) {
		td_index_each (row, &filter->trace->db, "SELECT name FROM threads WHERE tid = ?",
			       id)
			return td_index_copy_text(&row, 0, ret);
	}
	if (id == TD_NONE || (!is_cpu && id == 0))
		TD_TRY_ALLOC(*ret, strdup(id ? "unknown" : "swapper"));
	return NULL;
}

struct td_error *td_stored_turns_read(const struct td_turn_filter *filter, uint32_t id,
				      uint64_t skip, uint64_t limit, struct td_stored_turns *turns)
{
	td_index_each (row, &filter->trace->db, levels[filter->level].turns_sql, filter->pid, id,
		       limit, skip) {
		struct td_stored_turn turn = {
			.thread = td_index_u64(&row, 0),
			.start = td_index_u64(&row, 1),
			.count = td_index_u64(&row, 2),
			.cpu = td_index_u32(&row, 3),
			.task = td_index_u32(&row, 4),
		};
		TD_TRY(td_vec_push(turns, turn));
	}
	return td_index_check(&filter->trace->db);
}
