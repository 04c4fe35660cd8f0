#include "store/repository/identity.h"

#include <stdio.h>

#include "base/text.h"
#include "store/catalog/references.h"

#define ID_BYTES 16
#define SAMPLE_SIZE 1000

struct td_repository td_identity_read(struct td_tx *tx)
{
	struct td_repository repository = { 0 };
	td_sql_each(row, tx, "SELECT id, is_bound FROM repository")
	{
		snprintf(repository.id.text, sizeof(repository.id.text), "%s",
			 td_row_text(&row, 0));
		repository.is_bound = td_row_i64(&row, 1);
	}
	return repository;
}

// Committed before it goes into a mark, so that a crash leaves no mark without an owner.
static struct td_error *draw_id(struct td_db *db)
{
	struct td_blobs_mark fresh;
	TD_TRY(td_random_hex(ID_BYTES, fresh.text));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	if (!*td_identity_read(&tx).id.text)
		td_sql_run(&tx, "INSERT INTO repository VALUES ($1, 0)", td_sql_text(fresh.text));
	return td_tx_commit(&tx);
}

// What there is to go by, where the mark does not settle it.
struct evidence {
	struct td_tx *tx;
	struct td_repository repository;
	struct td_blobs_mark mark;
	bool is_local, had_uploads, uses_blobs;
	size_t listed, known; // a sample of the place's blobs, and those that the catalog has too
};

static struct td_error *sample_blob(void *context, const struct td_blob *blob)
{
	struct evidence *evidence = context;
	evidence->known += (size_t)td_sql_run(evidence->tx, "SELECT 1 FROM blobs WHERE digest = $1",
					      td_sql_text(blob->digest.hex));
	return ++evidence->listed < SAMPLE_SIZE ? NULL : td_error_new(TD_CONFLICT, "enough");
}

static struct td_error *gather(struct evidence *evidence, struct td_blobs *blobs)
{
	evidence->uses_blobs = td_catalog_read_used(evidence->tx, (struct td_digest){ 0 },
						    &(struct td_blob){ 0 }, 1);
	TD_CLEANUP(td_error_freep) struct td_error *err = blobs->list(blobs, sample_blob, evidence);
	return evidence->listed == SAMPLE_SIZE ? NULL : TD_TAKE(err);
}

// Two repositories may have a few libraries in common.
static bool knows_most(const struct evidence *evidence)
{
	return evidence->known && 2 * evidence->known >= evidence->listed;
}

// A catalog from before there were identities may be restored after its place was marked.
static struct td_error *judge_marked(const struct evidence *evidence)
{
	if (!evidence->repository.is_bound &&
	    (knows_most(evidence) || (evidence->is_local && evidence->known)))
		return NULL;
	return td_error_new(
		TD_CONFLICT,
		"it belongs to the repository %s, and the catalog to another: give each catalog its own blobs, or restore the catalog that goes with these",
		evidence->mark.text);
}

static struct td_error *judge_unmarked(const struct evidence *evidence)
{
	bool is_bound = evidence->repository.is_bound;
	if (!evidence->listed) {
		// Another daemon may be about to fill the place that was marked.
		if (!evidence->uses_blobs && (evidence->is_local || !is_bound))
			return NULL;
		return td_error_new(
			TD_CONFLICT, "it is empty, though the catalog has its blobs somewhere: %s",
			evidence->is_local ?
				"mount or restore them" :
				"give --blobs the same value as the cluster's other daemons");
	}
	if (is_bound ? knows_most(evidence) :
		       evidence->known || (evidence->is_local && evidence->had_uploads))
		return NULL;
	return td_error_new(
		TD_CONFLICT,
		"it already holds the blobs of some repository, and the catalog %s: restore the catalog that goes with them, or choose an empty place",
		evidence->had_uploads ? "does not list them" : "has never had a trace");
}

// The transaction keeps a daemon with another place from doing the same.
static struct td_error *settle(struct td_db *db, struct td_blobs *blobs, struct td_repository *ret)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	struct evidence evidence = {
		.tx = &tx,
		.repository = td_identity_read(&tx),
		.is_local = blobs->is_local,
		.had_uploads =
			td_sql_run(&tx, "SELECT 1 FROM counters"
					" WHERE name IN ('traces', 'postings') AND value > 0"),
	};
	struct td_repository *repository = &evidence.repository;
	TD_TRY(blobs->read_mark(blobs, &evidence.mark));
	if (!td_text_equal(evidence.mark.text, repository->id.text)) {
		TD_TRY(gather(&evidence, blobs));
		if (tx.error)
			return td_tx_commit(&tx);
		if (*evidence.mark.text) {
			TD_TRY(judge_marked(&evidence));
			repository->id = evidence.mark;
		} else {
			TD_TRY(judge_unmarked(&evidence));
			TD_TRY(blobs->write_mark(blobs, &repository->id));
		}
	}
	td_sql_run(&tx, "UPDATE repository SET id = $1, is_bound = 1",
		   td_sql_text(repository->id.text));
	TD_TRY(td_tx_commit(&tx));
	*ret = (struct td_repository){ repository->id, .is_bound = true,
				       .is_new = !repository->is_bound && !evidence.had_uploads };
	return NULL;
}

struct td_error *td_identity_bind(struct td_db *db, struct td_blobs *blobs,
				  struct td_repository *ret)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	struct td_repository repository = td_identity_read(&tx);
	TD_TRY(td_tx_commit(&tx));
	if (!*repository.id.text)
		TD_TRY(draw_id(db));
	struct td_blobs_mark mark = { 0 };
	if (repository.is_bound)
		TD_TRY(blobs->read_mark(blobs, &mark));
	if (!repository.is_bound || !td_text_equal(mark.text, repository.id.text))
		TD_TRY(settle(db, blobs, &repository));
	if (ret)
		*ret = repository;
	return NULL;
}
