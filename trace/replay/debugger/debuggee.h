// What a debugger is attached to: one program in one process, with all its threads at one moment.
//
// Instructions are ordered by their time and then by their thread. The last one of the thread that
// ended the process comes after all others.
#pragma once

#include "trace/replay/trace.h"

// A thread that is about to run an instruction.
struct td_thread_point {
	uint64_t tid, index;
};

// A TD_VEC. The first point fixes the time. The others are of threads that have since moved alone.
struct td_thread_points {
	struct td_thread_point *items;
	size_t count, capacity;
};

// A thread's part in the program, which an exec begins or ends.
struct td_program_thread {
	struct td_replay_thread thread;
	uint64_t start, end; // never empty
};

// All zeroes is an empty one.
struct td_debuggee {
	struct td_trace *trace;
	uint32_t space; // in the code map
	uint64_t from_tsc, until_tsc;
	TD_VEC(struct td_program_thread) strands;
	const struct td_program_thread *last; // the one that failed, or else the main one
	bool is_timed;			      // otherwise every thread moves alone

	const struct td_thread_points *moment;
	const struct td_program_thread *leader; // of its first point
	uint64_t tsc;				// of that point, if there is another thread
};

// Borrows `moment`, which has a point at least. Call td_debuggee_deinit() even after a failure.
TD_MUST_USE struct td_error *td_debuggee_open(struct td_debuggee *debuggee, struct td_trace *trace,
					      const struct td_thread_points *moment);
void td_debuggee_deinit(struct td_debuggee *debuggee);

// The number in the code map of the address space that a thread ran in.
uint32_t td_thread_space(const struct td_replay_thread *thread);

TD_MUST_USE struct td_error *td_debuggee_find(const struct td_debuggee *debuggee, uint64_t tid,
					      const struct td_program_thread **ret);

// The time by which an instruction is ordered.
TD_MUST_USE struct td_error *td_debuggee_time(const struct td_debuggee *debuggee,
					      const struct td_program_thread *strand,
					      uint64_t index, uint64_t *ret_tsc);
// The first instruction of `strand` that comes after one of `other` at `tsc`; or else its end.
TD_MUST_USE struct td_error *td_debuggee_meet(const struct td_debuggee *debuggee,
					      const struct td_program_thread *strand,
					      const struct td_program_thread *other, uint64_t tsc,
					      uint64_t *ret_index);

struct td_standing {
	uint64_t index; // of its next instruction, or the strand's end
	bool is_named;	// the moment has a point for it
};

TD_MUST_USE struct td_error *td_debuggee_standing(const struct td_debuggee *debuggee,
						  const struct td_program_thread *strand,
						  struct td_standing *ret);
// Whether a thread that stands there has begun, and has not exited.
TD_MUST_USE struct td_error *td_debuggee_is_alive(const struct td_debuggee *debuggee,
						  const struct td_program_thread *strand,
						  struct td_standing standing, bool *ret);

// Whether the moment is that at which the program ended.
bool td_debuggee_has_ended(const struct td_debuggee *debuggee);
