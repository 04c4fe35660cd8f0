// Chooses the turn that a run of a per-CPU trace belongs to.
//
// The packets only say that a run began after one time and before the next. Linux can switch
// between two threads without stopping PT, and then writes no TSC, so several turns may lie between
// the two. But a thread resumes where it stopped: a run that begins elsewhere is the next turn's.
//
// A signal and an exec break the flow too, but lead to the start of a function. Such a break is a
// doubt. Only doubts depend on symbols, so that a debug file moves no run to another thread.
#pragma once

#include "trace/pt/segment.h"

// What is known within one segment. It starts as all zeroes.
struct td_attribution {
	// Where the last run's thread will go on, or 0. Set by the code that does the decoding.
	uint64_t resume;
	bool may_restart; // or at the system call before that

	uint64_t interrupted; // `resume` at the latest break within the current turn, or 0
	bool follows_handler; // the last run ended a signal's handler, which may send it anywhere

	uint64_t doubts;     // runs that may have gone to the wrong thread
	uint64_t own_doubts; // those of them in the current turn
	uint64_t least_tsc;  // the start of a turn that was chosen ahead of the clock
	const struct td_turn *turn;
	// The latest look ahead, which holds for runs up to `horizon_at`.
	const uint8_t *horizon_at;
	uint64_t horizon_tsc;
};

// A time within the turn of the run that begins where `scanner` stands.
uint64_t td_attribution_time(struct td_attribution *attribution, struct td_source *source,
			     const struct td_segment *segment, const struct td_scanner *scanner);
