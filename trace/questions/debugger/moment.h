// The parameter "moment", such as "4021:1500,4022:77", and other lists of numbers.
#pragma once

#include "base/json.h"
#include "trace/questions/query.h"
#include "trace/replay/debugger/debuggee.h"

// All zeroes is an empty one. It must not move.
struct td_asked_debuggee {
	struct td_thread_points moment;
	struct td_debuggee debuggee;
};

// Call td_asked_debuggee_deinit() even after a failure.
TD_MUST_USE struct td_error *td_read_debuggee(const struct td_query *query,
					      struct td_asked_debuggee *asked);
void td_asked_debuggee_deinit(struct td_asked_debuggee *asked);

TD_MUST_USE struct td_error *td_json_moment(struct td_json *json,
					    const struct td_thread_points *moment);

// Reads "tid" and "at", and refuses a thread without instructions.
TD_MUST_USE struct td_error *td_read_point(const struct td_query *query,
					   struct td_replay_thread *ret_thread,
					   uint64_t *ret_index);

// A TD_VEC.
struct td_address_list {
	uint64_t *items;
	size_t count, capacity;
};

// Appends those of a parameter, which has from `least` to `most`, between commas.
TD_MUST_USE struct td_error *td_read_addresses(const struct td_query *query, const char *name,
					       size_t least, size_t most,
					       struct td_address_list *addresses);
