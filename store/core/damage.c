#include "store/core/damage.h"

#include "base/log.h"
#include "store/catalog/jobs.h"
#include "store/catalog/traces.h"

static bool is_damage(const struct td_error *err)
{
	return err && (err->code == TD_NOT_FOUND || err->code == TD_INTERNAL);
}

struct td_error *td_store_open_sound(struct td_store *store, const struct td_digest *digest,
				     int *ret_fd)
{
	struct td_error *err = store->blobs->open_sound(store->blobs, digest, ret_fd);
	if (!is_damage(err))
		return err;
	TD_CLEANUP(td_error_freep) struct td_error *cause = err;
	return td_error_new(
		TD_INTERNAL,
		"%s; uploading that file again repairs it, and 'tracedepot fsck' on the server says which it is",
		cause->message);
}

struct td_error *td_store_is_sound(struct td_store *store, const struct td_digest *digest,
				   bool *ret)
{
	struct td_error *err = store->blobs->verify(store->blobs, digest);
	*ret = !err;
	if (!is_damage(err))
		return err;
	td_log_failure("a blob is damaged", err);
	return NULL;
}

struct td_error *td_store_heal(struct td_store *store, int folder_fd, const struct td_blob *blob)
{
	TD_TRY(store->blobs->replace(store->blobs, folder_fd, blob));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	size_t queued = td_catalog_queue_users(&tx, &blob->digest);
	TD_TRY(td_tx_commit(&tx));
	td_wakeup_notify(&store->wakeup);
	td_log(TD_LOG_WARNING, "blob repaired", td_log_text("digest", blob->digest.hex),
	       td_log_number("reindexed", (int64_t)queued));
	return NULL;
}

struct td_error *td_store_blame_deletion(struct td_store *store, const char *id,
					 struct td_error *err)
{
	if (!err)
		return NULL;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_PEEK);
	td_catalog_find_trace(&tx, id);
	struct td_error *absence = td_tx_commit(&tx);
	bool is_gone = absence && absence->code == TD_NOT_FOUND;
	td_error_free(is_gone ? err : absence);
	return is_gone ? absence : err;
}
