#include "store/catalog/retention.h"

#include "store/catalog/references.h"

#define UNPINNED "SELECT trace, created_at_ms FROM traces WHERE pinned = 0 AND "
#define OLDEST_UNTIL "created_at_ms <= $1 ORDER BY created_at_ms, trace LIMIT 1"

// Of the trace that `sql` finds and the posted modules, the oldest that came by `until_ms`.
static bool find_oldest(struct td_tx *tx, const char *sql, int64_t until_ms, struct td_victim *ret)
{
	td_sql_each(row, tx, sql, td_sql_int(until_ms))
	{
		ret->trace = td_row_i64(&row, 0);
		until_ms = td_row_i64(&row, 1);
	}
	td_sql_each(row, tx,
		    "SELECT build_id, digest FROM module_files WHERE kept = 1 "
		    "AND posted_at_ms <= $1 ORDER BY posted_at_ms LIMIT 1",
		    td_sql_int(until_ms))
	{
		ret->trace = 0;
		return td_build_id_parse(td_row_text(&row, 0), &ret->build_id) &&
		       td_digest_parse(td_row_text(&row, 1), &ret->digest);
	}
	return ret->trace != 0;
}

static int64_t ago(int64_t now_ms, uint64_t span_ms)
{
	return now_ms - (int64_t)TD_MIN(span_ms, (uint64_t)now_ms);
}

static enum td_verdict judge(struct td_tx *tx, const struct td_retention_policy *policy,
			     int64_t now_ms, struct td_victim *victim)
{
	victim->trace =
		td_sql_run(tx, UNPINNED "expires_at_ms <= $1 ORDER BY expires_at_ms LIMIT 1",
			   td_sql_int(now_ms));
	if (victim->trace)
		return TD_EXPIRED;
	if (policy->max_age_ms &&
	    find_oldest(tx, UNPINNED "expires_at_ms IS NULL AND " OLDEST_UNTIL,
			ago(now_ms, policy->max_age_ms), victim))
		return TD_TOO_OLD;
	if (!policy->max_bytes || victim->stored_bytes <= policy->max_bytes)
		return TD_ALL_IS_KEPT;
	if (td_sql_run(tx, "SELECT 1 FROM garbage LIMIT 1"))
		return TD_COLLECT_FIRST;
	return find_oldest(tx, UNPINNED OLDEST_UNTIL, ago(now_ms, policy->grace_ms), victim) ?
		       TD_OVER_SIZE :
		       TD_NOTHING_MAY_GO;
}

struct td_victim td_catalog_find_victim(struct td_tx *tx, const struct td_retention_policy *policy,
					int64_t now_ms)
{
	struct td_victim victim = { .stored_bytes = td_catalog_stored_bytes(tx) };
	victim.verdict = judge(tx, policy, now_ms, &victim);
	return victim;
}
