// Sees a recording through to its end: the target's own, a time limit, or a signal.
#pragma once

#include "collector/collector.h"

struct td_watch {
	struct td_collector *collector;
	const char *scratch; // a folder for the snapshot
	bool owns_target;    // it is a command that the collector started
	uint64_t timeout_ms; // 0 for none
	uint64_t grace_ms;   // from asking a command to end until it is killed

	// Results. Deinitialise the bundle.
	bool timed_out, interrupted;
	int wait_status; // of a command
	bool has_complained, has_snapshot;
	struct td_bundle bundle;
};

// Needs td_signals_catch(). A command has ended when this returns. Trouble is printed and not
// returned, because it must not cut a test short.
void td_watch_run(struct td_watch *watch);

// Fills in the bundle, unless that was done before the command was stopped. Returns success.
bool td_watch_snapshot(struct td_watch *watch);
