#include "store/catalog/references.h"

// Conditions on a row named "b".
#define NO_TRACE "NOT EXISTS (SELECT 1 FROM trace_blobs r WHERE r.digest = b.digest)"
#define NO_MODULE "NOT EXISTS (SELECT 1 FROM module_files r WHERE r.digest = b.digest)"

static void count_bytes(struct td_tx *tx, int64_t change)
{
	if (change)
		td_sql_run(tx, "UPDATE counters SET value = value + $1 WHERE name = 'stored_bytes'",
			   td_sql_int(change));
}

uint64_t td_catalog_stored_bytes(struct td_tx *tx)
{
	return (uint64_t)td_sql_run(tx, "SELECT value FROM counters WHERE name = 'stored_bytes'");
}

void td_catalog_hold(struct td_tx *tx, const char *holder, const struct td_blob *list, size_t count)
{
	for (const struct td_blob *blob = list; blob < list + count; blob++) {
		int64_t added = td_sql_run(
			tx,
			"INSERT INTO blobs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING stored_bytes",
			td_sql_text(blob->digest.hex), td_sql_int(blob->size_bytes),
			td_sql_int(td_blob_stored_bytes(blob)));
		count_bytes(tx, added);
		td_sql_run(tx, "INSERT INTO holds VALUES ($1, $2) ON CONFLICT DO NOTHING",
			   td_sql_text(holder), td_sql_text(blob->digest.hex));
	}
}

void td_catalog_release(struct td_tx *tx, const char *holder)
{
	td_sql_run(tx,
		   "INSERT INTO garbage SELECT digest FROM holds b "
		   "WHERE holder = $1 AND " NO_TRACE " AND " NO_MODULE " ON CONFLICT DO NOTHING",
		   td_sql_text(holder));
	td_sql_run(tx, "DELETE FROM holds WHERE holder = $1", td_sql_text(holder));
}

void td_catalog_refer(struct td_tx *tx, int64_t trace, const char *digest)
{
	td_sql_run(tx, "INSERT INTO trace_blobs VALUES ($1, $2) ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_text(digest));
}

// At once, and not at collection: a crash there must not leave a module without its file.
static void forget_unused_modules(struct td_tx *tx)
{
	td_sql_run(tx, "DELETE FROM module_files WHERE kept = 0 "
		       "AND digest IN (SELECT digest FROM garbage b WHERE " NO_TRACE ")");
}

void td_catalog_drop_references(struct td_tx *tx, int64_t trace, const char *digest)
{
#define DROPPED "FROM trace_blobs WHERE trace = $1 AND digest = COALESCE($2, digest)"
	td_sql_run(tx, "INSERT INTO garbage SELECT digest " DROPPED " ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_text(digest));
	td_sql_run(tx, "DELETE " DROPPED, td_sql_int(trace), td_sql_text(digest));
	forget_unused_modules(tx);
}

bool td_catalog_stop_keeping(struct td_tx *tx, const char *build_id, const char *digest)
{
#define KEPT "WHERE build_id = $1 AND digest = COALESCE($2, digest) AND kept = 1"
	const struct td_sql_value *values =
		TD_SQL_VALUES(td_sql_text(build_id), td_sql_text(digest));
	td_sql_run_values(tx,
			  "INSERT INTO garbage SELECT digest FROM module_files " KEPT
			  " ON CONFLICT DO NOTHING",
			  values);
	bool found = td_sql_run_values(tx, "UPDATE module_files SET kept = 0 " KEPT " RETURNING 1",
				       values);
	forget_unused_modules(tx);
	return found;
}

bool td_catalog_is_used(struct td_tx *tx, const struct td_digest *digest)
{
	return !td_sql_run(tx,
			   "SELECT 1 FROM (SELECT CAST($1 AS TEXT) AS digest) b "
			   "WHERE " NO_TRACE " AND " NO_MODULE,
			   td_sql_text(digest->hex));
}

bool td_catalog_is_held(struct td_tx *tx, const struct td_digest *digest)
{
	return td_sql_run(tx, "SELECT 1 FROM holds WHERE digest = $1", td_sql_text(digest->hex));
}

size_t td_catalog_read_used(struct td_tx *tx, struct td_digest after, struct td_blob *ret,
			    size_t room)
{
	size_t count = 0;
	td_sql_each(row, tx,
		    "SELECT digest, size_bytes, stored_bytes FROM blobs b WHERE digest > $1 "
		    "AND NOT (" NO_TRACE " AND " NO_MODULE ") ORDER BY digest LIMIT $2",
		    td_sql_text(after.hex), td_sql_int(room))
	{
		ret[count] = (struct td_blob){ .size_bytes = td_row_u64(&row, 1),
					       .packed_bytes = td_row_u64(&row, 2) };
		if (td_digest_parse(td_row_text(&row, 0), &ret[count].digest))
			count++;
		else
			td_tx_fail(tx, td_error_new(TD_INVALID, "catalog: '%.80s' is no digest",
						    td_row_text(&row, 0)));
	}
	return count;
}

void td_catalog_forget_blob(struct td_tx *tx, const struct td_digest *digest)
{
	count_bytes(tx,
		    -td_sql_run(tx, "DELETE FROM blobs WHERE digest = $1 RETURNING stored_bytes",
				td_sql_text(digest->hex)));
}
