// What a backend implements. Unless noted, a member means what its td_collector_ namesake does.
//
// The collector owns the command: it starts it, signals it, reaps it and notes how it ended.
#pragma once

#include <sys/types.h>

#include "collector/collector.h"

// How to start the command. The strings are the backend's.
struct td_launch {
	const char *path;
	char *const *argv, *const *envp;
};

struct td_backend {
	const char *name;
	// Why it cannot record on this host, with the remedy, or NULL.
	struct td_error *(*probe)(void);
	// Checks the configuration, fills in `settings` from `buffer_bytes` on, and makes the state
	// that the other members take. For a command, `launch` says how to run it as it is, with
	// its path resolved; the backend may change that. Otherwise it is NULL.
	struct td_error *(*create)(const struct td_collect_config *config, struct td_launch *launch,
				   struct td_collect_settings *settings, void **ret);
	// Begins tracing. `pid` is the command, which waits just before its exec; or the process to
	// attach to; or 0 for the kernel.
	struct td_error *(*arm)(void *state, pid_t pid);
	void (*destroy)(void *state);

	// Does the work that is due, without blocking.
	struct td_error *(*service)(void *state);
	// Turns readable when work is due, or is -1. service() is called every 50 ms regardless.
	int (*wake_fd)(void *state);

	struct td_error *(*list)(void *state, struct td_collect_sources *sources);
	struct td_error *(*read)(void *state, bool is_cpu, uint64_t id, enum td_data_kind kind,
				 uint64_t offset, uint64_t size, struct td_writer *out);
	struct td_error *(*add_thread)(void *state, const struct td_thread_request *thread);
	struct td_error *(*stop)(void *state, uint64_t tid);
	void (*keep_memory)(void *state); // NULL if it cannot keep any, at a crash either
	// `bundle->recording` is filled in already, with how the command ended if it has. The
	// backend adds the rest, and the failing thread if it can tell. A module needs only its
	// `system_path`, which may be "[vdso]" for this kernel's, and the `build_id` if it is
	// known: the collector finds the files of those that have none.
	struct td_error *(*snapshot)(void *state, const char *folder, struct td_bundle *bundle);

	// For a backend that notes the command's writes itself; else NULL. See output/keeper.h.
	struct td_output_log *(*output_log)(void *state);
	// The tid of a writer in that log, or 0. NULL if writers are tids.
	uint64_t (*name_writer)(void *state, uint64_t writer);
};

extern const struct td_backend td_intel_pt_backend;
extern const struct td_backend td_translator_backend;
extern const struct td_backend td_emulator_backend;
extern const struct td_backend *const td_backends[TD_BACKEND_COUNT];

// Takes the one that was asked for, or else the best for the target, and calls its create(). Says
// which in `settings`, and why. Only a success changes `launch`. `pt_refusal` is why Intel PT
// has failed for this command already, or NULL.
TD_MUST_USE struct td_error *td_backend_create(const struct td_collect_config *config,
					       struct td_launch *launch,
					       const struct td_error *pt_refusal,
					       struct td_collect_settings *settings,
					       void **ret_state, const struct td_backend **ret);
