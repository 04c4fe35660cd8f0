// What retention deletes next. Each answer takes a few look-ups in indexes, whatever the catalog's
// size. Daemons that share a catalog agree if each asks in the transaction that deletes.
#pragma once

#include "store/build_id.h"
#include "store/catalog/sql.h"
#include "store/record.h"
#include "store/store.h"

enum td_verdict {
	TD_ALL_IS_KEPT,
	TD_NOTHING_MAY_GO, // though the store is too large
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

struct td_victim td_catalog_find_victim(struct td_tx *tx, const struct td_retention_policy *policy,
					int64_t now_ms);
