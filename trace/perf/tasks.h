// What perf's side-band records tell: the processes and threads, and the code that they mapped.
#pragma once

#include "base/names.h"
#include "trace/bundle/bundle.h"
#include "trace/perf/record.h"

// For all processes together. A fork copies its parent's.
#define TD_PERF_MAX_MAPPINGS 4000000
// A record is compared with each mapping that its process has at the time. Beyond the first
// TD_PERF_USUAL_MAPPINGS for each, all records together may take this many comparisons.
#define TD_PERF_MAX_COMPARISONS ((uint64_t)1 << 32)
#define TD_PERF_USUAL_MAPPINGS 1024

struct td_perf_thread {
	uint32_t pid, tid;
	char name[16];
	bool was_forked, has_exited;
	bool was_traced; // tracing began while it ran
};

struct td_perf_mapping {
	uint32_t path, build_id; // in `texts`; an unknown build id is empty
	uint64_t address, length, file_offset;
	uint64_t from_ns, until_ns;
	bool has_ended;
};

struct td_perf_process {
	uint32_t pid;
	TD_VEC(struct td_perf_mapping) mappings; // oldest first
	TD_VEC(uint32_t) live;			 // those of them that have not ended
	TD_VEC(uint64_t) execs_ns;
};

// All zeroes is an empty one. A task whose id is used again continues the earlier one's entry.
struct td_perf_tasks {
	TD_VEC(struct td_perf_process) processes; // in the order of arrival
	TD_VEC(struct td_perf_thread) threads;
	struct td_perf_process kernel; // only its mappings are used
	struct td_map by_pid, by_tid;
	struct td_names texts;
	size_t mapping_count;
	uint64_t comparisons;
	uint64_t latest_ns, lost_records;
	bool has_anonymous_code;
};

void td_perf_tasks_deinit(struct td_perf_tasks *tasks);

// Takes parsed records in the order of their times. It ignores the types that tell it nothing,
// and the kernel's own mappings.
TD_MUST_USE struct td_error *td_perf_tasks_apply(struct td_perf_tasks *tasks,
						 const struct td_perf_record *record);

// Adds the kernel's image or one of its modules, for all processes and all times.
TD_MUST_USE struct td_error *td_perf_tasks_map_kernel(struct td_perf_tasks *tasks,
						      const struct td_perf_mmap *mmap);

// NULL if no record has named it. Valid until the next change.
const struct td_perf_thread *td_perf_tasks_thread(const struct td_perf_tasks *tasks, uint32_t tid);

// Whether the process has this part of this file at this address now.
bool td_perf_tasks_has_mapping(const struct td_perf_tasks *tasks, uint32_t pid,
			       const struct td_perf_mmap *mmap);

// Fills the processes, the kernel's space and the modules of a bundle that has none, and warns of
// what the records lack. Threads get no streams, and modules no files. Times are converted by the
// bundle's clock; without one, mappings have no bounds. Processes and their threads keep the order
// of arrival.
TD_MUST_USE struct td_error *td_perf_tasks_export(const struct td_perf_tasks *tasks,
						  struct td_bundle *bundle);
