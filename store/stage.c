#include "store/stage.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "store/catalog/references.h"
#include "store/disk.h"

struct td_error *td_stage_open(struct td_store *store, struct td_stage *stage)
{
	TD_TRY(td_random_hex(sizeof(stage->name) / 2, stage->name));
	TD_TRY(td_disk_make_folder(store->spool_fd, stage->name));
	stage->store = store;
	stage->fd = -1;
	return td_disk_open_folder(store->spool_fd, stage->name, &stage->fd);
}

struct td_error *td_stage_add(struct td_stage *stage, const char *name, const struct td_blob *blob)
{
	TD_TRY(td_disk_move(stage->fd, name, stage->fd, blob->digest.hex));
	return td_vec_push(&stage->blobs, *blob);
}

struct td_error *td_stage_add_file(struct td_stage *stage, const char *name, struct td_blob *ret)
{
	TD_AUTO_CLOSE int fd = openat(stage->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0)
		return td_error_os("cannot open '%s'", name);
	struct td_blob blob;
	TD_TRY(td_blob_measure(fd, -1, &blob));
	TD_TRY(td_stage_add(stage, name, &blob));
	*ret = blob;
	return NULL;
}

struct td_error *td_stage_add_text(struct td_stage *stage, const char *text, struct td_blob *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(stage->fd, "text", &fd));
	TD_TRY(td_write_all(fd, text, strlen(text)));
	return td_stage_add_file(stage, "text", ret);
}

struct td_error *td_stage_put(struct td_stage *stage)
{
	struct td_store *store = stage->store;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
	td_catalog_hold(&tx, stage->name, stage->blobs.items, stage->blobs.count);
	// A commit that fails may have happened.
	stage->is_holding = !tx.error;
	TD_TRY(td_tx_commit(&tx));
	return store->blobs->put(store->blobs, stage->fd, stage->blobs.items, stage->blobs.count);
}

struct td_error *td_stage_commit(struct td_stage *stage, struct td_tx *tx)
{
	td_catalog_release(tx, stage->name);
	TD_TRY(td_tx_commit(tx));
	stage->is_holding = false;
	return NULL;
}

void td_stage_deinit(struct td_stage *stage)
{
	struct td_store *store = stage->store;
	if (!store)
		return;
	// First, because on a full disk the catalog needs the room.
	td_closep(&stage->fd);
	td_log_failure("cannot clear the spool", td_disk_remove(store->spool_fd, stage->name));
	// Durable, so that a commit that failed in its sync cannot return after its blobs are gone.
	if (stage->is_holding) {
		TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_WRITE);
		td_log_failure("cannot release blobs", td_stage_commit(stage, &tx));
	}
	if (stage->blobs.count)
		td_store_collect(store);
	td_vec_free(&stage->blobs);
	stage->store = NULL;
}
