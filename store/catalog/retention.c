#include "store/catalog/retention.h"

#include "store/catalog/references.h"
#include "store/model/baseline.h"

// A longer age is as good as none, and may end in a year that cannot be written.
#define CENTURY_MS (UINT64_C(36525) * 24 * 60 * 60 * 1000)

// In these, $1 is the time one grace ago. A trace is "fixed" if it is pinned, or was changed since.
// "+ 0" keeps the planner from the index by age, where another is better.
#define LOOSE_TRACES \
	"SELECT trace, created_at_ms FROM traces t WHERE pinned = 0 AND COALESCE(grace_from_ms, 0) <= $1"
// The trace "t" is not one of the newest baselines of a test that every branch may use.
#define NOT_SPARED                                                                                   \
	" AND (COALESCE(serves_all, 0) = 0 OR (SELECT n.trace FROM traces n"                         \
	" WHERE n.test_key = t.test_key AND (n.created_at_ms, n.trace) > (t.created_at_ms, t.trace)" \
	" LIMIT 1 OFFSET 2) IS NOT NULL)"
_Static_assert(TD_MAX_CHOSEN_BASELINES == 3, "the offset above is one less");
// So that those of a test that has gone do not stay for ever.
#define SPARED_MS (INT64_C(90) * 24 * 60 * 60 * 1000)
#define POSTED_MODULES "SELECT build_id, digest FROM module_files m WHERE kept = 1"
#define FIXED_BLOBS                                                                                \
	"SELECT digest FROM trace_blobs WHERE trace IN (SELECT trace FROM traces WHERE pinned = 1" \
	" UNION SELECT trace FROM traces WHERE grace_from_ms > $1)"
#define NEW_BLOBS                                                                     \
	"SELECT digest FROM trace_blobs WHERE trace IN"                               \
	" (SELECT trace FROM traces WHERE pinned = 0 AND created_at_ms > $1)"         \
	" UNION SELECT digest FROM module_files WHERE kept = 1 AND posted_at_ms > $1" \
	" UNION SELECT digest FROM holds"
#define BYTES_OF(digests)                                                                            \
	"SELECT CAST(COALESCE(SUM(stored_bytes), 0) AS BIGINT) FROM blobs WHERE digest IN (" digests \
	")"
#define NOT_FIXED " AND digest NOT IN (" FIXED_BLOBS ")"
// What the trace "t" or the module "m" needs beyond the fixed traces' blobs.
#define OWN_BLOBS "SELECT digest FROM trace_blobs WHERE trace = t.trace" NOT_FIXED
#define MODULE_BYTES "(SELECT stored_bytes FROM blobs b WHERE b.digest = m.digest)"

// Two statements, which find the first trace and the first posted module of some kind. For the
// module, $3 is the latest time at which it may have come.
struct search {
	const char *trace, *module;
};

#define OLDEST_TRACE " ORDER BY created_at_ms, trace LIMIT 1"
#define OLDEST_MODULE " AND posted_at_ms <= $3 ORDER BY posted_at_ms LIMIT 1"

// Came by $2.
#define AGED_TRACES LOOSE_TRACES " AND expires_at_ms IS NULL AND created_at_ms <= $2"
static const struct search too_old = {
	AGED_TRACES NOT_SPARED OLDEST_TRACE,
	POSTED_MODULES OLDEST_MODULE,
};

static const struct search too_old_to_spare = {
	AGED_TRACES OLDEST_TRACE,
	POSTED_MODULES OLDEST_MODULE,
};

// Needs more than $2 bytes.
static const struct search too_large = {
	LOOSE_TRACES " AND created_at_ms + 0 <= $1 AND blob_bytes > $2"
		     " AND (" BYTES_OF(OWN_BLOBS) ") > $2 ORDER BY blob_bytes DESC LIMIT 1",
	POSTED_MODULES " AND " MODULE_BYTES " > $2" NOT_FIXED OLDEST_MODULE,
};

#define ROOMY_TRACES LOOSE_TRACES " AND created_at_ms <= $1 AND EXISTS (" OWN_BLOBS ")"
static const struct search takes_room = {
	ROOMY_TRACES NOT_SPARED OLDEST_TRACE,
	POSTED_MODULES NOT_FIXED OLDEST_MODULE,
};

static const struct search takes_last_room = {
	ROOMY_TRACES OLDEST_TRACE,
	POSTED_MODULES NOT_FIXED OLDEST_MODULE,
};

struct trial {
	struct td_tx *tx;
	int64_t grace_ago_ms;
	struct td_victim *victim;
};

// The older of the two. `bound` is $2, and a module must have come by `until_ms`.
static bool find(const struct trial *trial, const struct search *search, int64_t bound,
		 int64_t until_ms)
{
	struct td_victim *victim = trial->victim;
	td_sql_each(row, trial->tx, search->trace, td_sql_int(trial->grace_ago_ms),
		    td_sql_int(bound))
	{
		victim->trace = td_row_i64(&row, 0);
		until_ms = td_row_i64(&row, 1);
	}
	td_sql_each(row, trial->tx, search->module, td_sql_int(trial->grace_ago_ms),
		    td_sql_int(bound), td_sql_int(until_ms))
	{
		victim->trace = 0;
		return td_build_id_parse(td_row_text(&row, 0), &victim->build_id) &&
		       td_digest_parse(td_row_text(&row, 1), &victim->digest);
	}
	return victim->trace != 0;
}

static bool find_for_size(const struct trial *trial, int64_t max_bytes)
{
	struct td_sql_value grace_ago = td_sql_int(trial->grace_ago_ms);
	int64_t fixed_bytes = td_sql_run(trial->tx, BYTES_OF(FIXED_BLOBS), grace_ago);
	int64_t room_bytes = max_bytes - fixed_bytes;
	if (room_bytes < 0)
		return false;
	// What can never fit goes first, or it would push out all that is older and then go too.
	if (find(trial, &too_large, room_bytes, trial->grace_ago_ms))
		return true;
	// If what is new overfills the store by itself, the old need not make way for it yet. It
	// must still fit on its own, or a steady flood of uploads would put off every deletion.
	int64_t new_bytes = td_sql_run(trial->tx, BYTES_OF(NEW_BLOBS) NOT_FIXED, grace_ago);
	int64_t old_bytes = (int64_t)trial->victim->stored_bytes - fixed_bytes - new_bytes;
	// What is new grows by its index, which may yet make it too large.
	if (td_sql_run(
		    trial->tx,
		    "SELECT 1 WHERE EXISTS (SELECT 1 FROM jobs) OR EXISTS (SELECT 1 FROM holds)"))
		new_bytes *= 2;
	if (new_bytes > room_bytes && old_bytes <= room_bytes)
		return false;
	return find(trial, &takes_room, 0, trial->grace_ago_ms) ||
	       find(trial, &takes_last_room, 0, trial->grace_ago_ms);
}

static int64_t ago(int64_t now_ms, uint64_t span_ms)
{
	return now_ms - (int64_t)TD_MIN(span_ms, (uint64_t)now_ms);
}

static enum td_verdict judge(const struct trial *trial, const struct td_retention_policy *policy,
			     int64_t grace_from_ms, int64_t now_ms)
{
	struct td_tx *tx = trial->tx;
	struct td_victim *victim = trial->victim;
	bool is_in_grace = grace_from_ms > trial->grace_ago_ms;
	victim->trace =
		td_sql_run(tx,
			   LOOSE_TRACES " AND expires_at_ms <= $2 AND created_at_ms + 0 >= $3"
					" ORDER BY expires_at_ms LIMIT 1",
			   td_sql_int(trial->grace_ago_ms), td_sql_int(now_ms),
			   td_sql_int(is_in_grace ? grace_from_ms : 0));
	if (victim->trace)
		return TD_EXPIRED;
	if (is_in_grace)
		return TD_ALL_IS_KEPT;
	int64_t until_ms = ago(now_ms, policy->max_age_ms);
	if (policy->max_age_ms &&
	    (find(trial, &too_old_to_spare, until_ms - SPARED_MS, until_ms - SPARED_MS) ||
	     find(trial, &too_old, until_ms, until_ms)))
		return TD_TOO_OLD;
	if (!policy->max_bytes || victim->stored_bytes <= policy->max_bytes)
		return TD_ALL_IS_KEPT;
	if (td_sql_run(tx, "SELECT 1 FROM garbage LIMIT 1"))
		return TD_COLLECT_FIRST;
	return find_for_size(trial, (int64_t)policy->max_bytes) ? TD_OVER_SIZE : TD_NOTHING_MAY_GO;
}

struct td_victim td_catalog_find_victim(struct td_tx *tx, const struct td_retention_policy *policy,
					int64_t grace_from_ms, int64_t now_ms)
{
	struct td_victim victim = { .stored_bytes = td_catalog_stored_bytes(tx) };
	int64_t imported_at_ms =
		td_sql_run(tx, "SELECT value FROM counters WHERE name = 'grace_from_ms'");
	struct trial trial = { tx, ago(now_ms, policy->grace_ms), &victim };
	victim.verdict = judge(&trial, policy, TD_MAX(grace_from_ms, imported_at_ms), now_ms);
	return victim;
}

struct td_expiry td_catalog_expiry(struct td_tx *tx, const struct td_trace_record *trace,
				   const struct td_retention_policy *policy, int64_t now_ms)
{
	struct td_expiry expiry = { .grace_ms = policy->grace_ms };
	if (trace->expires_at_ms) {
		expiry.rule = "expiresAt";
		expiry.due_at_ms = trace->expires_at_ms;
	} else if (policy->max_age_ms && policy->max_age_ms <= CENTURY_MS) {
		expiry.rule = "retain-for";
		expiry.due_at_ms = trace->created_at_ms + (int64_t)policy->max_age_ms;
		if (!td_sql_run(tx, "SELECT 1 FROM traces t WHERE trace = $1" NOT_SPARED,
				td_sql_int(trace->row)))
			expiry.due_at_ms += SPARED_MS;
	}
	expiry.is_overdue = expiry.rule && expiry.due_at_ms <= now_ms;
	return expiry;
}

void td_catalog_grant_grace(struct td_tx *tx, int64_t trace, const struct td_trace_patch *patch,
			    int64_t now_ms)
{
	td_sql_run(tx,
		   "UPDATE traces SET grace_from_ms = $2"
		   " WHERE trace = $1 AND (pinned > $3 OR COALESCE(expires_at_ms, 0) <> $4)",
		   td_sql_int(trace), td_sql_int(now_ms),
		   td_sql_int(!patch->set_pinned || patch->pinned),
		   td_sql_int_if(patch->set_expiry, patch->expires_at_ms));
}

void td_catalog_keep_at_least(struct td_tx *tx, int64_t trace, const struct td_trace_record *wanted)
{
	if (wanted->pinned)
		td_sql_run(tx, "UPDATE traces SET pinned = 1 WHERE trace = $1", td_sql_int(trace));
	td_sql_run(tx,
		   "UPDATE traces SET expires_at_ms = $2 WHERE trace = $1 AND expires_at_ms < $2",
		   td_sql_int(trace), td_sql_int(wanted->expires_at_ms));
}

void td_catalog_weigh_trace(struct td_tx *tx, int64_t trace)
{
	td_sql_run(tx,
		   "UPDATE traces SET blob_bytes = (" BYTES_OF(
			   "SELECT digest FROM trace_blobs WHERE trace = $1") ") WHERE trace = $1",
		   td_sql_int(trace));
}
