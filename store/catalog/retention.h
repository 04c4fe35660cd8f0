// What retention deletes next. An answer takes a few look-ups in indexes and, while the store is
// too large, a sum over the traces that are pinned or in their grace. Daemons that share a catalog
// agree if each asks in the transaction that deletes.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/build_id.h"
#include "store/model/options.h"
#include "store/model/record.h"

enum td_verdict {
	TD_ALL_IS_KEPT,
	TD_NOTHING_MAY_GO, // the store is too large, but no deletion that is allowed would help
	TD_COLLECT_FIRST,  // it is too large, but garbage may account for that
	TD_EXPIRED,	   // from here on, there is a victim
	TD_TOO_OLD,
	TD_OVER_SIZE,
};

struct td_victim {
	enum td_verdict verdict;
	uint64_t stored_bytes;
	int64_t trace; // 0 for a posted module
	struct td_build_id build_id;
	struct td_digest digest;
};

// For the policy's grace after `grace_from_ms`, the only victim is a trace that came since then
// with an expiry of its own.
struct td_victim td_catalog_find_victim(struct td_tx *tx, const struct td_retention_policy *policy,
					int64_t grace_from_ms, int64_t now_ms);

struct td_expiry td_catalog_expiry(struct td_tx *tx, const struct td_trace_record *trace,
				   const struct td_retention_policy *policy, int64_t now_ms);

// Call it before a patch. If that unpins the trace or changes its expiry, its grace begins.
void td_catalog_grant_grace(struct td_tx *tx, int64_t trace, const struct td_trace_patch *patch,
			    int64_t now_ms);

// Pins the trace if `wanted` is pinned, and puts its expiry off if that of `wanted` is later.
void td_catalog_keep_at_least(struct td_tx *tx, int64_t trace,
			      const struct td_trace_record *wanted);

// Notes the size of all the blobs that the trace now uses.
void td_catalog_weigh_trace(struct td_tx *tx, int64_t trace);
