#include "store/catalog/garbage.h"

#include <string.h>

#include "base/clock.h"
#include "store/catalog/references.h"

// These only spare work: nothing is lost if a removal takes longer.
#define LAST_START_MS 5000
#define TOMBSTONE_MS 15000
#define AFTER_FAILURE_MS 5000

// For the tombstones that fit the condition.
#define DOOM(condition)                                                                \
	"INSERT INTO generations SELECT digest, 0, 1 FROM tombstones WHERE " condition \
	" ON CONFLICT (digest) DO UPDATE SET is_doomed = 1"
#define OURS "digest = $1 AND remover = $2"

static uint64_t get_generation(struct td_tx *tx, const struct td_digest *digest)
{
	return (uint64_t)td_sql_run(tx, "SELECT generation FROM generations WHERE digest = $1",
				    td_sql_text(digest->hex));
}

static void forget(struct td_tx *tx, const struct td_digest *digest)
{
	td_catalog_forget_blob(tx, digest);
	td_sql_run(tx, "DELETE FROM garbage WHERE digest = $1", td_sql_text(digest->hex));
}

void td_removal_add(struct td_removal *removal, struct td_tx *tx, const struct td_digest *digest)
{
	if (tx->error)
		return;
	if (removal->blobs->is_local) {
		td_tx_fail(tx, removal->blobs->remove(removal->blobs, digest));
		forget(tx, digest);
		return;
	}
	if (!removal->count) {
		td_tx_fail(tx, td_random_hex(sizeof(removal->remover) / 2, removal->remover.text));
		removal->began_ms = td_monotonic_ms();
	}
	removal->list[removal->count++] =
		(struct td_blob){ *digest, .generation = get_generation(tx, digest) };
	td_sql_run(tx, DOOM("digest = $1"), td_sql_text(digest->hex));
	td_sql_run(tx,
		   "INSERT INTO tombstones VALUES ($1, $2, $3)"
		   " ON CONFLICT (digest) DO UPDATE SET remover = $2, until_ms = $3",
		   td_sql_text(digest->hex), td_sql_text(removal->remover.text),
		   td_sql_int(td_catalog_now_ms(tx) + TOMBSTONE_MS));
}

// The first `removed` are gone, and the request for the next may have failed.
static struct td_error *clear_tombstones(const struct td_removal *removal, struct td_db *db,
					 size_t removed, bool has_failed)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_LAZY);
	for (size_t i = 0; i < removal->count; i++) {
		const struct td_digest *digest = &removal->list[i].digest;
		if (removal->may_linger[i])
			td_sql_run(&tx, DOOM(OURS), td_sql_text(digest->hex),
				   td_sql_text(removal->remover.text));
		if (has_failed && i == removed)
			td_sql_run(&tx, "UPDATE tombstones SET until_ms = $3 WHERE " OURS,
				   td_sql_text(digest->hex), td_sql_text(removal->remover.text),
				   td_sql_int(td_catalog_now_ms(&tx) + AFTER_FAILURE_MS));
		else if (td_sql_run(&tx, "DELETE FROM tombstones WHERE " OURS " RETURNING 1",
				    td_sql_text(digest->hex), td_sql_text(removal->remover.text)) &&
			 i < removed)
			forget(&tx, digest);
	}
	return td_tx_commit(&tx);
}

struct td_error *td_removal_commit(struct td_removal *removal, struct td_tx *tx)
{
	TD_TRY(td_tx_commit(tx));
	if (!removal->count)
		return NULL;
	TD_CLEANUP(td_error_freep) struct td_error *failure = NULL;
	size_t removed = 0;
	while (!failure && removed < removal->count &&
	       td_monotonic_ms() - removal->began_ms < LAST_START_MS) {
		failure = removal->blobs->remove_remote(removal->blobs, &removal->list[removed],
							&removal->may_linger[removed]);
		removed += !failure;
	}
	TD_TRY(clear_tombstones(removal, tx->db, removed, failure));
	return TD_TAKE(failure);
}

static bool is_removing(struct td_tx *tx, const struct td_blob *list, size_t count)
{
	if (!td_sql_run(tx, "SELECT 1 FROM tombstones LIMIT 1"))
		return false;
	int64_t now_ms = td_catalog_now_ms(tx);
	td_sql_run(tx, DOOM("until_ms <= $1"), td_sql_int(now_ms));
	td_sql_run(tx, "DELETE FROM tombstones WHERE until_ms <= $1", td_sql_int(now_ms));
	td_sql_each(row, tx, "SELECT digest FROM tombstones")
	{
		for (size_t i = 0; i < count; i++)
			if (!strcmp(list[i].digest.hex, td_row_text(&row, 0)))
				return true;
	}
	return false;
}

bool td_catalog_prepare_put(struct td_tx *tx, struct td_blob *list, size_t count)
{
	if (is_removing(tx, list, count))
		return false;
	if (!td_sql_run(tx, "SELECT 1 FROM generations LIMIT 1"))
		return true;
	for (struct td_blob *blob = list; blob < list + count; blob++) {
		td_sql_run(tx,
			   "UPDATE generations SET generation = generation + 1, is_doomed = 0"
			   " WHERE digest = $1 AND is_doomed = 1",
			   td_sql_text(blob->digest.hex));
		blob->generation = get_generation(tx, &blob->digest);
	}
	return true;
}

void td_catalog_discard(struct td_tx *tx, const struct td_digest *digest)
{
	td_sql_run(tx, "INSERT INTO garbage VALUES ($1) ON CONFLICT DO NOTHING",
		   td_sql_text(digest->hex));
}

void td_catalog_discard_copy(struct td_tx *tx, const struct td_blob *blob)
{
	if (blob->generation)
		td_sql_run(tx,
			   "INSERT INTO generations AS g VALUES ($1, $2, 0) ON CONFLICT (digest)"
			   " DO UPDATE SET generation = $2 WHERE g.generation < $2",
			   td_sql_text(blob->digest.hex), td_sql_int((int64_t)blob->generation));
	td_catalog_discard(tx, &blob->digest);
}

// Of the garbage that nobody else is removing.
static size_t read_batch(struct td_tx *tx, struct td_digest *ret)
{
	size_t count = 0;
	td_sql_each(row, tx,
		    "SELECT digest FROM garbage g WHERE NOT EXISTS (SELECT 1 FROM tombstones t"
		    " WHERE t.digest = g.digest AND until_ms > $1) LIMIT $2",
		    td_sql_int(td_catalog_now_ms(tx)), td_sql_int(TD_REMOVAL_BATCH))
	{
		count += td_digest_parse(td_row_text(&row, 0), &ret[count]);
	}
	return count;
}

struct td_error *td_catalog_collect(struct td_db *db, struct td_blobs *blobs)
{
	for (;;) {
		struct td_digest batch[TD_REMOVAL_BATCH];
		TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
		size_t count = read_batch(&tx, batch);
		TD_TRY(td_tx_commit(&tx));
		if (!count)
			return NULL;

		// A tombstone must not be undone by a power cut while its request is under way.
		tx = td_tx_begin(db, blobs->is_local ? TD_TX_LAZY : TD_TX_WRITE);
		struct td_removal removal = { blobs };
		count = read_batch(&tx, batch);
		for (const struct td_digest *digest = batch; digest < batch + count; digest++) {
			if (td_catalog_is_used(&tx, digest) || td_catalog_is_held(&tx, digest))
				td_sql_run(&tx, "DELETE FROM garbage WHERE digest = $1",
					   td_sql_text(digest->hex));
			else
				td_removal_add(&removal, &tx, digest);
		}
		if (tx.error && tx.error->code == TD_CONFLICT)
			return NULL;
		TD_TRY(td_removal_commit(&removal, &tx));
	}
}
