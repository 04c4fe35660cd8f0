// Who ran when. A turn is a run of one task on one CPU; the layers of a PT trace group them.
#pragma once

#include "trace/replay/trace.h"

enum td_level { TD_LEVEL_CPUS, TD_LEVEL_TASKS, TD_LEVEL_PROCESSES, TD_LEVEL_GOROUTINES };
#define TD_LEVEL_COUNT (TD_LEVEL_GOROUTINES + 1)

// Why the trace does not have that level, or NULL if it does. For goroutines, see goroutines.h.
const char *td_level_lack(struct td_trace *trace, enum td_level level);

struct td_turn_filter {
	struct td_trace *trace;
	enum td_level level; // one that the trace has
	uint64_t pid;	     // or UINT64_MAX for all
};

// The turns of one CPU, task or process. An id that is not known is TD_NONE.
struct td_turn_group {
	uint32_t id;
	uint64_t turns, instructions;
	uint32_t cpu, pid, tid; // of its latest turn
};

// A TD_VEC.
struct td_turn_groups {
	struct td_turn_group *items;
	size_t count, capacity;
};

// Appends `limit` groups at most, by id.
TD_MUST_USE struct td_error *td_turn_groups_read(const struct td_turn_filter *filter,
						 uint64_t first_id, uint64_t limit,
						 struct td_turn_groups *groups);

// The caller frees it. Without a name, `*ret` stays as it is.
TD_MUST_USE struct td_error *td_turn_group_name(const struct td_turn_filter *filter, uint32_t id,
						char **ret);

struct td_stored_turn {
	uint64_t thread; // the tid of the trace's thread that has its instructions
	uint64_t start, count;
	uint32_t cpu, task;
};

// A TD_VEC.
struct td_stored_turns {
	struct td_stored_turn *items;
	size_t count, capacity;
};

// Appends `limit` turns of a group at most, by time, after the first `skip`.
TD_MUST_USE struct td_error *td_stored_turns_read(const struct td_turn_filter *filter, uint32_t id,
						  uint64_t skip, uint64_t limit,
						  struct td_stored_turns *turns);
