#include "store/core/stage.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/packed.h"
#include "store/catalog/garbage.h"
#include "store/catalog/import.h"
#include "store/catalog/references.h"
#include "store/common/disk.h"
#include "store/core/damage.h"
#include "store/core/files.h"
#include "store/core/leases.h"

// How long a put waits for the removal of the same bytes, and how often it looks.
#define REMOVAL_WAIT_MS 20000
#define REMOVAL_CHECK_MS 25

#define PACKED_FILE "packed"
// Such a file takes one block of a disk, packed or not.
#define MAX_PLAIN_BYTES 4096

struct td_error *td_stage_open(struct td_store *store, struct td_stage *stage)
{
	TD_TRY(td_random_hex(sizeof(stage->holder) / 2, stage->holder.text));
	TD_TRY(td_readiness_note(&store->readiness,
				 td_disk_make_folder(store->spool_fd, stage->holder.text)));
	stage->store = store;
	stage->fd = -1;
	return td_disk_open_folder(store->spool_fd, stage->holder.text, &stage->fd);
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
	TD_TRY(td_blob_measure(fd, &blob));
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

static struct td_error *hold(struct td_stage *stage)
{
	for (uint64_t began_ms = td_monotonic_ms(), waited_ms = 0; waited_ms < REMOVAL_WAIT_MS;
	     waited_ms = td_monotonic_ms() - began_ms) {
		TD_AUTO_TX struct td_tx tx = td_tx_begin(stage->store->db, TD_TX_WRITE);
		td_catalog_require_no_import(&tx);
		if (td_catalog_prepare_put(&tx, stage->blobs.items, stage->blobs.count)) {
			td_leases_take(stage->store->leases, &tx, &stage->holder);
			td_catalog_hold(&tx, stage->holder.text, stage->blobs.items,
					stage->blobs.count);
			// A commit that fails may have happened.
			stage->is_holding = !tx.error;
			return td_tx_commit(&tx);
		}
		TD_TRY(td_tx_commit(&tx));
		poll(NULL, 0, REMOVAL_CHECK_MS + (int)waited_ms / 8);
	}
	return td_error_new(
		TD_UNAVAILABLE,
		"a deleted copy of one of these files is still being removed; try again in a minute");
}

// Puts the packed form in the place of a staged file, if that saves an eighth. The plain one is
// kept open, for it is about to be read.
static struct td_error *pack(struct td_stage *stage, struct td_blob *blob)
{
	const char *name = blob->digest.hex;
	if (stage->keeps_plain || blob->packed_bytes || blob->size_bytes <= MAX_PLAIN_BYTES)
		return NULL;
	TD_AUTO_CLOSE int plain_fd = openat(stage->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	struct stat st;
	if (plain_fd < 0 || fstat(plain_fd, &st) < 0)
		return td_error_os("cannot open '%s'", name);
	// It is listed twice, and was packed the first time.
	if ((uint64_t)st.st_size != blob->size_bytes) {
		blob->packed_bytes = (uint64_t)st.st_size;
		return NULL;
	}
	TD_AUTO_CLOSE int packed_fd = -1;
	TD_TRY(td_disk_create(stage->fd, PACKED_FILE, &packed_fd));
	uint64_t packed_bytes = 0;
	struct td_error *err =
		td_pack_frames(plain_fd, blob->size_bytes, &blob->digest, packed_fd, &packed_bytes);
	TD_TRY(td_error_wrap(err, "cannot store the upload"));
	if (packed_bytes > blob->size_bytes - blob->size_bytes / 8)
		return NULL;
	TD_TRY(td_disk_move(stage->fd, PACKED_FILE, stage->fd, name));
	blob->packed_bytes = packed_bytes;
	td_copies_keep(stage->store->copies, &blob->digest, td_take_fd(&packed_fd),
		       td_take_fd(&plain_fd));
	return NULL;
}

// Sets `is_stored` for the blobs that are in use. Only under a hold does that stay true.
static struct td_error *find_shared(struct td_stage *stage)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(stage->store->db, TD_TX_READ);
	td_vec_each (blob, &stage->blobs)
		blob->is_stored = td_catalog_is_used(&tx, &blob->digest);
	return td_tx_commit(&tx);
}

// Before the hold, which tells the catalog how much room they take.
static struct td_error *pack_new(struct td_stage *stage)
{
	TD_TRY(find_shared(stage));
	td_vec_each (blob, &stage->blobs)
		if (!blob->is_stored)
			TD_TRY(pack(stage, blob));
	return NULL;
}

// A copy that is in use is checked, and any other is overwritten.
static struct td_error *heal_shared(struct td_stage *stage)
{
	TD_TRY(find_shared(stage));
	td_vec_each (blob, &stage->blobs) {
		bool is_sound = true;
		if (blob->is_stored)
			TD_TRY(td_store_is_sound(stage->store, &blob->digest, &is_sound));
		if (is_sound)
			continue;
		TD_TRY(pack(stage, blob));
		TD_TRY(td_store_heal(stage->store, stage->fd, blob));
	}
	return NULL;
}

static struct td_error *put(struct td_stage *stage)
{
	struct td_blobs *blobs = stage->store->blobs;
	TD_TRY(pack_new(stage));
	TD_TRY(hold(stage));
	TD_TRY(heal_shared(stage));
	return blobs->put(blobs, stage->fd, stage->blobs.items, stage->blobs.count);
}

struct td_error *td_stage_put(struct td_stage *stage)
{
	return td_readiness_note(&stage->store->readiness, put(stage));
}

struct td_error *td_stage_commit(struct td_stage *stage, struct td_tx *tx)
{
	if (!td_catalog_end_lease(tx, stage->holder.text))
		td_tx_fail(
			tx,
			td_error_new(
				TD_UNAVAILABLE,
				"the server lost touch with its catalog for longer than --lease, so nothing was stored; try again"));
	TD_TRY(td_readiness_note(&stage->store->readiness, td_tx_commit(tx)));
	stage->is_holding = false;
	return NULL;
}

// Durable, so that a commit that failed in its sync cannot return after its blobs are gone.
static struct td_error *abandon(const struct td_stage *stage)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(stage->store->db, TD_TX_WRITE);
	// They may have been put after another daemon ended the lease and collected them.
	if (!td_catalog_end_lease(&tx, stage->holder.text))
		td_vec_each (blob, &stage->blobs)
			td_catalog_discard(&tx, &blob->digest);
	return td_tx_commit(&tx);
}

void td_stage_deinit(struct td_stage *stage)
{
	struct td_store *store = stage->store;
	if (!store)
		return;
	// First, because on a full disk the catalog needs the room.
	td_closep(&stage->fd);
	td_log_failure("cannot clear the spool",
		       td_disk_remove(store->spool_fd, stage->holder.text));
	td_copies_sweep(store->copies);
	if (stage->is_holding)
		td_log_failure("cannot release blobs", abandon(stage));
	td_leases_drop(store->leases, &stage->holder);
	// Remote ones are left to retention's thread, so that no upload waits for them.
	if (stage->blobs.count && store->blobs->is_local)
		td_store_collect(store);
	td_vec_free(&stage->blobs);
	stage->store = NULL;
}
