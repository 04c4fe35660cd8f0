// What threads show of goroutines, each on its own: a visit is a stretch whose goroutine is not
// known yet.
#pragma once

#include "trace/replay/goroutines.h"

// Positions in one of the lists of td_visits.
struct td_visit_items {
	uint32_t from, to;
};

enum td_visit_kind {
	TD_VISIT_BEGINS,
	TD_VISIT_RESUMES,
	TD_VISIT_GOES_ON, // with the goroutine of the visit before, as after growing its stack
};

struct td_go_visit {
	enum td_visit_kind kind;
	uint32_t function; // in which it arrived
	uint32_t note;	   // Go's record of the goroutine, which it reuses once that is dead
	bool has_note;
	uint64_t earliest_tsc, latest_tsc; // of its start
	uint64_t left_tsc;		   // its end is no earlier
	// Where it arrived, and then each place outside that frame to which it returned.
	struct td_visit_items arrivals;
	struct td_visit_items calls; // that were open at its end, outermost first
	struct td_visit_items statements;
};

struct td_go_statement {
	uint32_t site;	   // a block
	uint32_t function; // that it starts, or TD_NONE
};

// All zeroes is an empty one.
struct td_visits {
	TD_VEC(struct td_go_visit) list; // one for each stretch
	TD_VEC(uint64_t) arrivals;
	TD_VEC(struct td_parked_caller) calls; // without `outer`
	TD_VEC(struct td_go_statement) statements;
	bool has_gaps;
	uint64_t whole_from_tsc; // before it, a goroutine may have run in a part that the trace
				 // lacks
};

void td_visits_deinit(struct td_visits *visits);

// Appends the thread's visits, and their stretches as far as the thread tells.
TD_MUST_USE struct td_error *td_visits_scan(const struct td_replay_thread *thread,
					    struct td_visits *visits,
					    struct td_goroutines *goroutines);

// Gives each stretch its goroutine and its callers.
TD_MUST_USE struct td_error *td_visits_link(struct td_trace *trace, const struct td_visits *visits,
					    struct td_goroutines *goroutines);
