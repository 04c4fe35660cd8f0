// Sees a recording to its end: the target's own, a time limit, or its owner's order. `record` and
// the daemon's collections both go by it. One thread at a time may use it, as with its collector.
#pragma once

#include "collector/collector.h"

// All zeroes is one that has not started.
struct td_supervisor {
	struct td_collector *collector;
	bool has_command;
	uint64_t deadline_ms;
	bool has_ended;	 // the target has
	bool timed_out;	 // the limit passed before that
	bool was_killed; // the command outlasted its grace
};

// A `timeout_ms` of 0 sets no limit. Call td_supervisor_deinit() even after a failure.
TD_MUST_USE struct td_error *td_supervisor_start(struct td_supervisor *supervisor,
						 const struct td_collect_config *config,
						 uint64_t timeout_ms);
// Kills a command that still runs.
void td_supervisor_deinit(struct td_supervisor *supervisor);

// Waits up to `wait_ms` for the target's end or the time limit; a signal may cut that short. After
// a failure it can be called again.
TD_MUST_USE struct td_error *td_supervisor_wait(struct td_supervisor *supervisor, unsigned wait_ms);

static inline bool td_supervisor_runs_command(const struct td_supervisor *supervisor)
{
	return supervisor->has_command && !supervisor->has_ended;
}

// Stops tracing, so that the trace ends where the command stands and not in its clean-up. Then
// sends it `signal`, and SIGKILL after `grace_ms`, and waits for its end. It does all that in spite
// of a failure.
TD_MUST_USE struct td_error *td_supervisor_end_command(struct td_supervisor *supervisor, int signal,
						       uint64_t grace_ms);

// As td_collector_snapshot(), with whether a command timed out.
TD_MUST_USE struct td_error *td_supervisor_snapshot(struct td_supervisor *supervisor,
						    const char *folder, struct td_bundle *ret);
