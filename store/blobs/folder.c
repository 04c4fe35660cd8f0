// Blobs in a local folder, as "3f/3fa9...". A file is synced before it gets its name, so one that
// has a name is whole.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/blobs/checks.h"
#include "store/common/disk.h"

#define SHARDS 256

TD_DEFINE_CLEANUP(DIR, closedir)

struct folder {
	struct td_blobs blobs;
	int fd;
	struct td_checks checks;
};

struct name {
	char text[sizeof("3f/") + sizeof(struct td_digest)];
};

static int root_of(struct td_blobs *blobs)
{
	return ((struct folder *)blobs)->fd;
}

static struct td_checks *checks_of(struct td_blobs *blobs)
{
	return &((struct folder *)blobs)->checks;
}

// Empty if the file cannot be seen. An empty `name` stands for `fd` itself.
static struct td_stamp stamp_of(int fd, const char *name)
{
	struct td_stamp stamp = { 0 };
	struct stat st;
	if (fstatat(fd, name, &st, AT_EMPTY_PATH) == 0)
		snprintf(stamp.text, sizeof(stamp.text), "%ju %jd %jd.%ld", (uintmax_t)st.st_ino,
			 (intmax_t)st.st_size, (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
	return stamp;
}

static struct name blob_name(const struct td_digest *digest)
{
	struct name name;
	snprintf(name.text, sizeof(name.text), "%.2s/%s", digest->hex, digest->hex);
	return name;
}

static struct name shard_name(unsigned shard)
{
	struct name name;
	snprintf(name.text, sizeof(name.text), "%02x", shard);
	return name;
}

static unsigned shard_of(const struct td_digest *digest)
{
	return (unsigned)strtoul((char[]){ digest->hex[0], digest->hex[1], 0 }, NULL, 16);
}

// A list may name a file again after it was moved.
static bool must_move(int root, int folder_fd, const struct td_blob *blob)
{
	return !blob->is_stored && (faccessat(folder_fd, blob->digest.hex, F_OK, 0) == 0 ||
				    faccessat(root, blob_name(&blob->digest).text, F_OK, 0) < 0);
}

// The file was hashed as it was written.
static struct td_error *move_in(struct td_blobs *blobs, int folder_fd,
				const struct td_digest *digest)
{
	TD_TRY(td_disk_move(folder_fd, digest->hex, root_of(blobs), blob_name(digest).text));
	struct td_stamp stamp = stamp_of(root_of(blobs), blob_name(digest).text);
	td_checks_note(checks_of(blobs), digest, &stamp);
	return NULL;
}

// Each step is done for all files before the next, so that one journal commit serves them all.
static struct td_error *put(struct td_blobs *blobs, int folder_fd, const struct td_blob *list,
			    size_t count)
{
	int root = root_of(blobs);
	for (const struct td_blob *blob = list; blob < list + count; blob++)
		if (must_move(root, folder_fd, blob))
			TD_TRY(td_disk_sync(folder_fd, blob->digest.hex));

	bool used[SHARDS] = { 0 };
	for (const struct td_blob *blob = list; blob < list + count; blob++) {
		if (must_move(root, folder_fd, blob))
			TD_TRY(move_in(blobs, folder_fd, &blob->digest));
		// Even if it was there: whoever moved it may not have synced the folder yet.
		used[shard_of(&blob->digest)] = true;
	}
	for (unsigned shard = 0; shard < SHARDS; shard++)
		if (used[shard])
			TD_TRY(td_disk_sync(root, shard_name(shard).text));
	return NULL;
}

static struct td_error *open_blob(struct td_blobs *blobs, const struct td_digest *digest,
				  int *ret_fd)
{
	int fd = openat(root_of(blobs), blob_name(digest).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0 && errno == ENOENT)
		return td_error_new(TD_NOT_FOUND, "the blob %s is not in the store", digest->hex);
	if (fd < 0)
		return td_error_os("cannot open the blob %s", digest->hex);
	*ret_fd = fd;
	return NULL;
}

static struct td_error *open_sound(struct td_blobs *blobs, const struct td_digest *digest,
				   int *ret_fd)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(open_blob(blobs, digest, &fd));
	struct td_stamp stamp = stamp_of(fd, "");
	if (!td_checks_vouch(checks_of(blobs), digest, &stamp)) {
		TD_TRY(td_blob_check_file(fd, digest));
		td_checks_note(checks_of(blobs), digest, &stamp);
	}
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

static struct td_error *verify(struct td_blobs *blobs, const struct td_digest *digest)
{
	TD_AUTO_CLOSE int fd = -1;
	return open_sound(blobs, digest, &fd);
}

static struct td_error *replace(struct td_blobs *blobs, int folder_fd, const struct td_blob *blob)
{
	TD_TRY(td_disk_sync(folder_fd, blob->digest.hex));
	TD_TRY(move_in(blobs, folder_fd, &blob->digest));
	return td_disk_sync(root_of(blobs), shard_name(shard_of(&blob->digest)).text);
}

// A pause is a shared lock on the folder.
static struct td_error *pause_removal(struct td_blobs *blobs)
{
	if (TEMP_FAILURE_RETRY(flock(root_of(blobs), LOCK_SH)) < 0)
		return td_error_os("cannot lock the blobs");
	return NULL;
}

static void resume_removal(struct td_blobs *blobs)
{
	flock(root_of(blobs), LOCK_UN);
}

static struct td_error *remove_blob(struct td_blobs *blobs, const struct td_digest *digest)
{
	if (flock(root_of(blobs), LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ?
			       td_error_new(TD_CONFLICT,
					    "a backup or a check is reading the blobs") :
			       td_error_os("cannot lock the blobs");
	struct td_error *err = td_disk_remove(root_of(blobs), blob_name(digest).text);
	flock(root_of(blobs), LOCK_UN);
	return err;
}

static struct td_error *list_shard(int root, unsigned shard, td_blob_visitor *visit, void *context)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_open_folder(root, shard_name(shard).text, &fd));
	TD_CLEANUP(closedirp) DIR *folder = fdopendir(fd);
	if (!folder)
		return td_error_os("cannot list the blobs");
	int shard_fd = td_take_fd(&fd);
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
		struct td_digest digest;
		struct stat st;
		if (td_digest_parse(entry->d_name, &digest) && shard_of(&digest) == shard &&
		    fstatat(shard_fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			TD_TRY(visit(context, &(struct td_blob){ digest, (uint64_t)st.st_size }));
	}
	return errno ? td_error_os("cannot list the blobs") : NULL;
}

static struct td_error *list_blobs(struct td_blobs *blobs, td_blob_visitor *visit, void *context)
{
	for (unsigned shard = 0; shard < SHARDS; shard++)
		TD_TRY(list_shard(root_of(blobs), shard, visit, context));
	return NULL;
}

static struct td_error *read_mark(struct td_blobs *blobs, struct td_blobs_mark *ret)
{
	*ret = (struct td_blobs_mark){ 0 };
	TD_AUTO_CLOSE int fd = openat(root_of(blobs), TD_BLOBS_MARK_NAME, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? NULL : td_error_os("cannot open " TD_BLOBS_MARK_NAME);
	return td_read_all(fd, ret->text, sizeof(ret->text) - 1, &(size_t){ 0 });
}

static struct td_error *write_mark(struct td_blobs *blobs, const struct td_blobs_mark *mark)
{
	const char *draft = TD_BLOBS_MARK_NAME ".new";
	int root = root_of(blobs);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(root, draft, &fd));
	TD_TRY(td_write_all(fd, mark->text, strlen(mark->text)));
	TD_TRY(td_disk_sync(root, draft));
	TD_TRY(td_disk_move(root, draft, root, TD_BLOBS_MARK_NAME));
	return td_disk_sync(root, ".");
}

static void close_folder(struct td_blobs *blobs)
{
	td_closep(&((struct folder *)blobs)->fd);
	free(blobs);
}

struct td_error *td_blobs_open_folder(int dir_fd, const char *path, struct td_blobs **ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_open_folder(dir_fd, path, &fd));
	for (unsigned shard = 0; shard < SHARDS; shard++)
		TD_TRY(td_disk_make_folder(fd, shard_name(shard).text));
	TD_TRY(td_disk_sync(fd, "."));

	struct folder *folder;
	TD_TRY_ALLOC(folder, malloc(sizeof(*folder)));
	*folder = (struct folder){
		.blobs = { .put = put,
			   .open = open_blob,
			   .open_sound = open_sound,
			   .verify = verify,
			   .replace = replace,
			   .remove = remove_blob,
			   .list = list_blobs,
			   .read_mark = read_mark,
			   .write_mark = write_mark,
			   .pause_removal = pause_removal,
			   .resume_removal = resume_removal,
			   .close = close_folder,
			   .is_local = true },
		.fd = td_take_fd(&fd),
		.checks.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*ret = &folder->blobs;
	return NULL;
}
