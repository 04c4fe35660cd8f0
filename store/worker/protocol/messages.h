// The bodies of requests and results. Each function writes one or reads it; see wire.h.
//
// Read into all zeroes. The texts of a request then point into its message.
#pragma once

#include "store/worker/protocol/facts.h"
#include "store/worker/protocol/wire.h"
#include "trace/bundle/save.h"
#include "trace/compare/findings.h"
#include "trace/index/build.h"
#include "trace/questions/query.h"

// How many traces a worker keeps open.
#define TD_TRACE_SLOTS 4
// A query about more traces uses further slots, which the worker empties afterwards.
#define TD_MAX_TRACE_SLOTS (1 + TD_MAX_AGAINST)

// The daemon chooses the slot, so it always knows which traces a worker may have open.
struct td_trace_ref {
	struct td_digest index;
	unsigned slot;
};

struct td_query_request {
	struct td_trace_ref trace, against[TD_MAX_AGAINST];
	size_t against_count;
	const char *name, *args_json;
};

// To index or to save. The reader frees `fills`.
struct td_bundle_request {
	struct td_digest description;
	TD_VEC(struct td_module_fill) fills;
	bool forces_libipt;
	struct td_save_options save;
	struct td_digest index; // to save a part
};

void td_wire_upload_options(struct td_wire *wire, struct td_upload_options *options);
void td_wire_query_request(struct td_wire *wire, struct td_query_request *request);
void td_wire_bundle_request(struct td_wire *wire, struct td_bundle_request *request);

// Sizes do not cross: the daemon measures the files itself.
void td_wire_upload_facts(struct td_wire *wire, struct td_upload_facts *facts);
void td_wire_module_facts(struct td_wire *wire, struct td_module_facts *facts);
void td_wire_index_summary(struct td_wire *wire, struct td_index_summary *summary);
void td_wire_findings(struct td_wire *wire, struct td_findings *findings);
