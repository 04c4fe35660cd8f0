// Questions about an indexed trace. Each writes the body of its HTTP reply.
#pragma once

#include "base/json_get.h"
#include "base/writer.h"
#include "trace/bundle/files.h"

// An open trace, with its caches. Not thread-safe.
struct td_trace;

// The index's key leads to every other file. `files` is copied, and its context must outlive the
// trace: files are opened when they are first needed.
TD_MUST_USE struct td_error *td_trace_open(const struct td_files *files, const char *index_key,
					   struct td_trace **ret);
void td_trace_close(struct td_trace *trace);
TD_DEFINE_CLEANUP(struct td_trace, td_trace_close)

struct td_query {
	struct td_trace *trace;
	struct td_trace *against; // the other trace of a comparison, or NULL
	// The request's parameters under their public names, already checked for type and range:
	// integers, booleans and strings. Those not given are absent. "tid" is a string.
	struct json_object *args;
	struct td_writer *out; // the caller finishes it
};

// `name` is the last part of the route, such as "instructions". A wrong argument fails before
// anything is written.
TD_MUST_USE struct td_error *td_query_run(const char *name, const struct td_query *query);

// For a route that needs PT packets, when the trace is of another kind.
TD_RETURNS_ERROR struct td_error *td_error_not_pt(void);
