// The goroutines of a PT trace: which one ran in each stretch of a thread, and who its callers
// were.
//
// The translator notes which goroutine each switch goes to. Without such notes, a goroutine is told
// by the places that it returns to, and what that leaves open is marked as not certain.
#pragma once

#include "trace/replay/trace.h"

enum td_goroutine_state {
	TD_GOROUTINE_RUNNING,  // on a thread, perhaps in a system call
	TD_GOROUTINE_RUNNABLE, // it was preempted, or has yielded
	TD_GOROUTINE_WAITING,
	TD_GOROUTINE_DEAD,
	TD_GOROUTINE_LOST, // in a gap
};

// "running", "runnable", "waiting", "dead" or "unknown".
const char *td_goroutine_state_name(enum td_goroutine_state state);

// Stacks share their outer parts. A stack is the number of its innermost caller, or one of these.
#define TD_NO_CALLERS (TD_NONE - 1)
#define TD_UNKNOWN_CALLERS TD_NONE

struct td_parked_caller {
	uint64_t resume; // the address at which it goes on
	uint32_t site;	 // a block, at whose last instruction it stands
	uint32_t outer;	 // a stack
	bool is_interrupted;
};

// What a goroutine ran between two switches. The scheduler's instructions are in no stretch.
struct td_stretch {
	uint32_t thread;    // the `id` of a td_replay_thread
	uint32_t goroutine; // its place in `all`
	uint64_t start, count;
	uint64_t era_end; // where the thread next switched, or ended
	uint32_t next;	  // the goroutine's next stretch, or TD_NONE
	uint32_t callers; // a stack: those beyond the frames that the thread shows here
	uint8_t state;	  // in which it left the goroutine
	bool is_certain;  // false if another goroutine may have run it
};

// Its id in replies is its place in `all`, plus 1. That is not Go's own number for it.
struct td_goroutine {
	uint64_t pid;
	const char *function; // that it began in; NULL if the trace does not show it
	// Who ran its `go` statement, and the block with that call; or TD_NONE and TD_NO_BLOCK.
	uint32_t creator, creation_site;
	uint32_t first, last; // stretches
	uint32_t stretch_count;
	uint32_t stack; // with which it was last left
	uint64_t instructions;
	enum td_goroutine_state state; // at the trace's end
	bool is_certain;	       // all its stretches are, and its state
};

struct td_goroutines {
	TD_VEC(struct td_goroutine) all;     // in the order in which they first ran
	TD_VEC(struct td_stretch) stretches; // by thread and start
	TD_VEC(struct td_parked_caller) callers;
	struct td_replay_threads threads; // by id
	bool is_cut;			  // past TD_MAX_STRETCHES, switches were not followed
};

#define TD_MAX_STRETCHES (1 << 22)

// Whether Go's scheduler ran, by the names of functions. It decodes nothing.
TD_MUST_USE struct td_error *td_goroutines_exist(struct td_trace *trace, bool *ret);

// The result lives as long as the trace, and is empty if no goroutines exist. The first call
// replays the threads of Go programs.
TD_MUST_USE struct td_error *td_goroutines_get(struct td_trace *trace,
					       const struct td_goroutines **ret);

// The thread's latest stretch that begins at or before `index`, or NULL.
const struct td_stretch *td_stretch_before(const struct td_goroutines *goroutines, uint32_t thread,
					   uint64_t index);

// The stretch that holds an instruction, or NULL if no goroutine ran it.
static inline const struct td_stretch *td_stretch_at(const struct td_goroutines *goroutines,
						     uint32_t thread, uint64_t index)
{
	const struct td_stretch *stretch = td_stretch_before(goroutines, thread, index);
	return stretch && index - stretch->start < stretch->count ? stretch : NULL;
}

// Declares `stretch`, each of a goroutine's in the order in which they ran.
#define td_goroutine_each_stretch(stretch, goroutines, goroutine)        \
	for (const struct td_stretch *stretch =                          \
		     &(goroutines)->stretches.items[(goroutine)->first]; \
	     stretch; (stretch) = (stretch)->next == TD_NONE ?           \
					  NULL :                         \
					  &(goroutines)->stretches.items[(stretch)->next])

// Accepts NULL.
void td_goroutines_free(struct td_goroutines *goroutines);
