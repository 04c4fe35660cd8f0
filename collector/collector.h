// Records on this host, and yields a bundle. The backends sit behind this one interface.
//
// One thread at a time may use a collector. It handles no signals, and threads that it starts block
// them all.
#pragma once

#include <sys/types.h>

#include "base/writer.h"
#include "collector/backends.h"
#include "collector/inheritance.h"
#include "trace/bundle/bundle.h"

struct td_thread_request {
	uint64_t tid;
	uint64_t buffer_bytes; // 0 for the configuration's
};

// Exactly one of `command`, `pid` and `kernel` says what to trace. Zeroes ask for defaults.
struct td_collect_config {
	const struct td_backend *backend; // NULL for the best that works here

	char *const *command;  // ends with NULL; looked up in PATH
	const char *directory; // to run it in, or NULL
	// The command's standard streams lead nowhere, and it has a process group of its own.
	// Otherwise it shares the caller's.
	bool detached;
	// The caller moves to a new session before the command runs, and leaves it in the old one.
	bool leaves_session;
	pid_t process_group; // one in the caller's session for the command to join, or 0
	const struct td_inheritance *inheritance; // NULL to block and ignore no signal
	uint64_t pid;
	const struct td_thread_request *threads; // of `pid`; without any, all, and those to come
	size_t thread_count;
	bool kernel;

	uint64_t buffer_bytes;	    // for each thread or CPU; a full ring keeps the newest packets
	uint64_t total_limit_bytes; // for all buffers together
	bool per_cpu;
	bool no_tsc;
	bool no_output; // what a command writes to stdout and stderr is not kept
	uint64_t psb_period_bytes;
	uint64_t schedule_seed; // unless it is 0, a backend that can makes threads pause by it
	// How much memory to keep of processes that crash or are stopped; 0 for none.
	uint64_t memory_limit_bytes;

	// A command that cannot be recorded runs all the same. Then the settings name
	// no backend, and there is no data to list, read or take a snapshot of.
	bool may_run_untraced;
	// If a snapshot is sure to be saved once the command has ended, a folder on that disk.
	const char *saving_folder;
};

// What is in force, after defaults and rounding.
struct td_collect_settings {
	const char *backend; // its name, or NULL
	char why[256];	     // the reason for that choice
	uint64_t buffer_bytes, total_limit_bytes, psb_period_bytes;
	bool keeps_whole_run; // a thread may take all of the total limit
	bool per_cpu, tsc;
	bool lacks_memory;	// it was asked for, but the only backend that can record keeps none
	uint64_t schedule_seed; // 0 if it leaves the schedule alone
};

// A thread or a CPU that has a buffer, or in per-CPU mode, a thread that was seen.
struct td_collect_source {
	bool is_cpu;
	uint64_t id; // a tid, or the CPU's number
	uint64_t pid;
	char name[16];
	bool is_tracing;
	uint64_t buffer_bytes, ipt_bytes, sideband_bytes; // the last two can be read now
};

struct td_collect_sources {
	TD_VEC(struct td_collect_source) list;
};

enum td_data_kind { TD_DATA_IPT, TD_DATA_SIDEBAND };

// Fills in the command, without its secrets, and its directory, as its trace would have them.
TD_MUST_USE struct td_error *td_command_describe(const struct td_collect_config *config,
						 struct td_recording *recording);

struct td_collector;

// Returns once tracing is armed. The configuration is needed only during the call. A command that
// cannot be found is TD_NO_PROGRAM, and one that cannot be run, TD_CANNOT_RUN.
TD_MUST_USE struct td_error *td_collector_start(const struct td_collect_config *config,
						struct td_collector **ret);
// Kills and reaps a command that still runs. A process that was attached to goes on.
void td_collector_free(struct td_collector *collector);
TD_DEFINE_CLEANUP(struct td_collector, td_collector_free)

const struct td_collect_settings *td_collector_settings(const struct td_collector *collector);

// Does the work that is due, such as tracing new threads, and waits up to `timeout_ms` for the
// target to end. A signal may cut the wait short. Call it again and again until it has ended.
TD_MUST_USE struct td_error *td_collector_poll(struct td_collector *collector, unsigned timeout_ms,
					       bool *ret_ended);

// These three are for a command. The status is as from waitpid(); false if it has not ended.
void td_collector_signal(struct td_collector *collector, int signal);
bool td_collector_is_stopped(const struct td_collector *collector);
bool td_collector_wait_status(const struct td_collector *collector, int *ret);

struct td_signal_name {
	char text[16];
};

// Such as "SIGABRT", or "SIG40" for one that has no name.
struct td_signal_name td_signal_name(int signal);

// Replaces the contents of `sources`.
TD_MUST_USE struct td_error *td_collector_list(struct td_collector *collector,
					       struct td_collect_sources *sources);

// Appends up to `size` live bytes to `out`. Offset 0 is the oldest byte that is still there.
TD_MUST_USE struct td_error *td_collector_read(struct td_collector *collector, bool is_cpu,
					       uint64_t id, enum td_data_kind kind, uint64_t offset,
					       uint64_t size, struct td_writer *out);

// Traces one more thread of the process. TD_CONFLICT if it is traced already.
TD_MUST_USE struct td_error *td_collector_add_thread(struct td_collector *collector,
						     const struct td_thread_request *thread);

// Stops tracing one thread or, with a `tid` of 0, all. Their data stays, and the target runs on.
TD_MUST_USE struct td_error *td_collector_stop(struct td_collector *collector, uint64_t tid);

// For a command that is about to be stopped. If the configuration asks for memory, this takes that
// of all its processes, and their traces end there. What goes wrong becomes a warning.
void td_collector_keep_memory(struct td_collector *collector);

// Copies what the buffers hold into files in `folder`, an absolute path that exists, and describes
// it. Tracing goes on. The bundle's keys are absolute paths, for td_files_in_folder() with
// AT_FDCWD; they stay valid while the folder and the collector do.
TD_MUST_USE struct td_error *td_collector_snapshot(struct td_collector *collector,
						   const char *folder, struct td_bundle *ret);
