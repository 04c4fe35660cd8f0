#include "store/catalog/references.h"

// Uploads wait for the writer while a batch is removed.
#define COLLECT_BATCH 32

// Conditions on a row named "b".
#define NO_TRACE "NOT EXISTS (SELECT 1 FROM trace_blobs r WHERE r.digest = b.digest)"
#define NO_MODULE "NOT EXISTS (SELECT 1 FROM module_files r WHERE r.digest = b.digest)"
#define NO_HOLD "NOT EXISTS (SELECT 1 FROM holds r WHERE r.digest = b.digest)"

void td_catalog_hold(struct td_tx *tx, const char *holder, const struct td_blob *list, size_t count)
{
	for (const struct td_blob *blob = list; blob < list + count; blob++) {
		td_sql_run(tx, "INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING",
			   td_sql_text(blob->digest.hex), td_sql_int(blob->size_bytes));
		td_sql_run(tx, "INSERT INTO holds VALUES ($1, $2) ON CONFLICT DO NOTHING",
			   td_sql_text(holder), td_sql_text(blob->digest.hex));
	}
}

// There are few holds, so these may scan them.
void td_catalog_release(struct td_tx *tx, const char *holder)
{
	td_sql_run(tx,
		   "INSERT INTO garbage SELECT digest FROM holds b "
		   "WHERE holder = COALESCE($1, holder) AND " NO_TRACE " AND " NO_MODULE
		   " ON CONFLICT DO NOTHING",
		   td_sql_text(holder));
	td_sql_run(tx, "DELETE FROM holds WHERE holder = COALESCE($1, holder)",
		   td_sql_text(holder));
}

void td_catalog_refer(struct td_tx *tx, int64_t trace, const char *digest)
{
	td_sql_run(tx, "INSERT INTO trace_blobs VALUES ($1, $2) ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_text(digest));
}

void td_catalog_drop_references(struct td_tx *tx, int64_t trace, const char *digest)
{
#define DROPPED "FROM trace_blobs WHERE trace = $1 AND digest = COALESCE($2, digest)"
	td_sql_run(tx, "INSERT INTO garbage SELECT digest " DROPPED " ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_text(digest));
	td_sql_run(tx, "DELETE " DROPPED, td_sql_int(trace), td_sql_text(digest));
	// Now, and not at collection: a crash there must not leave a module without its file.
	td_sql_run(tx, "DELETE FROM module_files WHERE kept = 0 "
		       "AND digest IN (SELECT digest FROM garbage b WHERE " NO_TRACE ")");
}

static void collect_one(struct td_tx *tx, struct td_blobs *blobs, const struct td_digest *digest)
{
	if (td_sql_run(tx,
		       "SELECT 1 FROM garbage b WHERE digest = $1 "
		       "AND " NO_TRACE " AND " NO_MODULE " AND " NO_HOLD,
		       td_sql_text(digest->hex))) {
		td_tx_fail(tx, blobs->remove(blobs, digest));
		td_sql_run(tx, "DELETE FROM blobs WHERE digest = $1", td_sql_text(digest->hex));
	}
	td_sql_run(tx, "DELETE FROM garbage WHERE digest = $1", td_sql_text(digest->hex));
}

struct td_error *td_catalog_collect(struct td_db *db, struct td_blobs *blobs)
{
	for (size_t count = COLLECT_BATCH; count == COLLECT_BATCH;) {
		TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_LAZY);
		struct td_digest batch[COLLECT_BATCH];
		count = 0;
		td_sql_each(row, &tx, "SELECT digest FROM garbage LIMIT $1",
			    td_sql_int(COLLECT_BATCH)) count +=
			td_digest_parse(td_row_text(&row, 0), &batch[count]);
		for (size_t i = 0; i < count; i++)
			collect_one(&tx, blobs, &batch[i]);
		TD_TRY(td_tx_commit(&tx));
	}
	return NULL;
}
