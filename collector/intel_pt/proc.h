// What procfs and sysfs tell of the tasks and CPUs that were there before tracing began.
#pragma once

#include "collector/intel_pt/system.h"
#include "trace/perf/tasks.h"

struct td_pt_ids {
	TD_VEC(int) list;
};

TD_MUST_USE struct td_error *td_pt_list_cpus(const struct td_pt_system *system,
					     struct td_pt_ids *cpus);
// A process that is gone has none.
TD_MUST_USE struct td_error *td_pt_list_threads(const struct td_pt_system *system, pid_t pid,
						struct td_pt_ids *tids);
// The process that a thread belongs to, or 0 if there is no such thread.
pid_t td_pt_process_of(const struct td_pt_system *system, uint64_t tid);

// These tell `tasks` what a record would have, had there been an event to write it.
TD_MUST_USE struct td_error *td_pt_learn_thread(const struct td_pt_system *system, pid_t pid,
						pid_t tid, struct td_perf_tasks *tasks);
TD_MUST_USE struct td_error *td_pt_learn_mappings(const struct td_pt_system *system, pid_t pid,
						  pid_t tid, struct td_perf_tasks *tasks);
