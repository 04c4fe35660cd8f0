// Waits for the end of what `record` records, and passes our signals on to a command.
#pragma once

#include "collector/supervisor.h"

struct td_watch {
	struct td_supervisor supervisor;
	uint64_t timeout_ms; // the supervisor's
	uint64_t grace_ms;   // from asking a command to end until it is killed

	// Results.
	bool interrupted;
	bool was_cut_off; // `record` was killed while the command ran, or together with it
	int wait_status;  // of a command
	bool has_complained;
};

// Needs td_signals_catch(). Trouble is printed and not returned, because it must not cut a test
// short.
void td_watch_run(struct td_watch *watch);
