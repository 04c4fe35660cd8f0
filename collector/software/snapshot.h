// Makes a bundle of what a software backend has recorded.
#pragma once

#include "collector/software/code_files.h"
#include "collector/software/program.h"

struct td_recorded_thread {
	uint64_t pid, tid;
	const char *name;
	bool is_32_bit, has_wrapped;
	uint64_t ending_tsc; // when it ended its process, by exiting or by a signal; or 0
	int fatal_signal;
};

struct td_snapshot {
	const char *folder;
	struct td_bundle *bundle;
	uint64_t command_pid;

	struct td_map processes, warned;
	struct td_recorded_thread own, crashed; // those that may be blamed
};

// `folder` and `bundle` are as for td_backend.snapshot. Time is in nanoseconds.
struct td_snapshot td_snapshot_begin(const char *folder, struct td_bundle *bundle,
				     uint64_t command_pid, bool has_time);
void td_snapshot_deinit(struct td_snapshot *snapshot);

// Gives the path to which the caller writes the thread's packets. It is the bundle's.
TD_MUST_USE struct td_error *td_snapshot_add_thread(struct td_snapshot *snapshot,
						    const struct td_recorded_thread *thread,
						    const char **ret_path);
// NULL if it has no thread.
struct td_process *td_snapshot_process(const struct td_snapshot *snapshot, uint64_t pid);
// Ends the mappings that the process has so far.
TD_MUST_USE struct td_error *td_snapshot_add_exec(struct td_process *process, uint64_t tsc);
// `text` names a program that ran untraced, and why. Repeats are dropped.
TD_MUST_USE struct td_error *td_snapshot_warn_untraced(struct td_snapshot *snapshot,
						       const char *text);
// Says so if the command is a script.
TD_MUST_USE struct td_error *td_snapshot_warn_script(struct td_bundle *bundle,
						     const struct td_program *program);
// Names the failing thread, and makes `files` the bundle's first modules.
TD_MUST_USE struct td_error *td_snapshot_finish(struct td_snapshot *snapshot,
						const struct td_code_files *files);

TD_MUST_USE struct td_error *td_snapshot_write(const char *path, const void *data, size_t size);
