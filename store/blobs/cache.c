// Nothing here is synced, so a crash may leave any file partial. Instead, a file from an earlier
// run is hashed before its first use. The files' times carry the order of use from run to run.
//
// One lock guards the entries, and the making and removing of their names. Whatever takes time in
// proportion to a file's size happens outside it.
#include "store/blobs/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/metrics.h"
#include "base/vec.h"
#include "store/common/disk.h"

// Sizes are rounded up to this, so the bound also limits the number of files.
#define BLOCK_BYTES 4096

TD_DEFINE_CLEANUP(DIR, closedir)

enum state { UNCHECKED, LOADING, READY, FAILED };

struct cached {
	struct td_digest digest; // first: the tree compares entries as text
	enum state state;
	unsigned users;		  // calls in progress, during which it is not evicted
	bool is_kept;		  // is in the queue, and counts against the bound
	uint64_t bytes;		  // if it is kept
	struct td_error *failure; // of an entry that has FAILED, and so has left the tree
	TAILQ_ENTRY(cached) link;
};

struct td_cache {
	int fd;
	uint64_t max_bytes;
	td_cache_fetcher *fetch;
	void *context;
	pthread_mutex_t lock;
	pthread_cond_t loaded;
	void *tree;
	TAILQ_HEAD(, cached) queue; // the least recently used first
	uint64_t bytes, hits, misses, fetched_bytes, evictions;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct cached *find(struct td_cache *cache, const struct td_digest *digest)
{
	struct cached **found = tfind(digest, &cache->tree, compare_names);
	return found ? *found : NULL;
}

static struct cached *add(struct td_cache *cache, const struct td_digest *digest)
{
	struct cached *entry = malloc(sizeof(*entry));
	if (!entry)
		return NULL;
	*entry = (struct cached){ *digest, UNCHECKED };
	if (!tsearch(entry, &cache->tree, compare_names))
		free(TD_TAKE(entry));
	return entry;
}

static void stop_keeping(struct td_cache *cache, struct cached *entry)
{
	if (!entry->is_kept)
		return;
	TAILQ_REMOVE(&cache->queue, entry, link);
	cache->bytes -= entry->bytes;
	entry->is_kept = false;
}

// As the most recently used. What could never fit must not push out all else.
static void keep(struct td_cache *cache, struct cached *entry, uint64_t size_bytes)
{
	stop_keeping(cache, entry);
	entry->bytes = TD_MAX(1, (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES) * BLOCK_BYTES;
	if (entry->bytes > cache->max_bytes)
		return;
	TAILQ_INSERT_TAIL(&cache->queue, entry, link);
	cache->bytes += entry->bytes;
	entry->is_kept = true;
}

static int open_file(const struct td_cache *cache, const struct td_digest *digest)
{
	return openat(cache->fd, digest->hex, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
}

// Lets go of the lock for a while. The entry is the caller's to free.
static void withdraw(struct td_cache *cache, struct cached *entry)
{
	stop_keeping(cache, entry);
	tdelete(entry, &cache->tree, compare_names);
	// The file's blocks are freed when it is closed.
	int fd = open_file(cache, &entry->digest);
	unlinkat(cache->fd, entry->digest.hex, 0);
	pthread_mutex_unlock(&cache->lock);
	td_closep(&fd);
	pthread_mutex_lock(&cache->lock);
}

static void trim(struct td_cache *cache)
{
	while (cache->bytes > cache->max_bytes) {
		struct cached *oldest = TAILQ_FIRST(&cache->queue);
		while (oldest && oldest->users)
			oldest = TAILQ_NEXT(oldest, link);
		if (!oldest)
			return;
		cache->evictions++;
		withdraw(cache, oldest);
		free(oldest);
	}
}

static void drop_if_unwanted(struct td_cache *cache, struct cached *entry)
{
	if (entry->users || entry->is_kept)
		return;
	if (entry->state != FAILED)
		withdraw(cache, entry);
	td_error_free(entry->failure);
	free(entry);
}

static bool is_intact(const struct td_cache *cache, const struct td_digest *digest)
{
	TD_AUTO_CLOSE int fd = open_file(cache, digest);
	if (fd < 0)
		return false;
	struct td_blob found;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_blob_measure_stored(fd, digest, &found);
	return !err && strcmp(found.digest.hex, digest->hex) == 0;
}

static struct td_error *download(const struct td_cache *cache, const struct td_digest *digest,
				 uint64_t *ret_bytes)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(cache->fd, digest->hex, &fd));
	TD_TRY(cache->fetch(cache->context, digest, fd));
	struct stat st;
	if (fstat(fd, &st) < 0 || close(td_take_fd(&fd)) < 0)
		return td_error_os("cannot cache the blob %s", digest->hex);
	*ret_bytes = (uint64_t)st.st_size;
	return NULL;
}

// Lets go of the lock meanwhile. Returns whether the blob had to be fetched.
static bool load(struct td_cache *cache, struct cached *entry)
{
	entry->state = LOADING;
	pthread_mutex_unlock(&cache->lock);
	bool is_missing = !is_intact(cache, &entry->digest);
	uint64_t fetched_bytes = 0;
	struct td_error *err = is_missing ? download(cache, &entry->digest, &fetched_bytes) : NULL;
	pthread_mutex_lock(&cache->lock);
	cache->fetched_bytes += fetched_bytes;
	entry->state = err ? FAILED : READY;
	entry->failure = err;
	pthread_cond_broadcast(&cache->loaded);
	if (err)
		withdraw(cache, entry);
	return is_missing;
}

static struct td_error *use(struct td_cache *cache, struct cached *entry, int *ret_fd)
{
	// An operator may empty the folder to make room.
	if (entry->state == READY && faccessat(cache->fd, entry->digest.hex, F_OK, 0) < 0)
		entry->state = UNCHECKED;
	bool is_miss = entry->state == UNCHECKED && load(cache, entry);
	cache->misses += is_miss;
	while (entry->state == LOADING)
		pthread_cond_wait(&cache->loaded, &cache->lock);
	if (entry->state == FAILED)
		return td_error_new(entry->failure->code, "%s", entry->failure->message);
	cache->hits += !is_miss;

	TD_AUTO_CLOSE int fd = open_file(cache, &entry->digest);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return td_error_os("cannot open the cached blob %s", entry->digest.hex);
	futimens(fd, NULL);
	keep(cache, entry, (uint64_t)st.st_size);
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

struct td_error *td_cache_get(struct td_cache *cache, const struct td_digest *digest, int *ret_fd)
{
	pthread_mutex_lock(&cache->lock);
	struct cached *entry = find(cache, digest) ?: add(cache, digest);
	struct td_error *err = entry ? NULL : td_error_no_memory();
	if (entry) {
		entry->users++;
		err = use(cache, entry, ret_fd);
		entry->users--;
		drop_if_unwanted(cache, entry);
		trim(cache);
	}
	pthread_mutex_unlock(&cache->lock);
	return err;
}

bool td_cache_has(struct td_cache *cache, const struct td_digest *digest)
{
	pthread_mutex_lock(&cache->lock);
	bool has = find(cache, digest);
	pthread_mutex_unlock(&cache->lock);
	return has;
}

static struct td_error *adopt(struct td_cache *cache, int folder_fd, const struct td_blob *blob)
{
	const char *name = blob->digest.hex;
	struct cached *entry = find(cache, &blob->digest);
	if (entry && entry->state == LOADING)
		return NULL;
	if (!entry || entry->state == UNCHECKED) {
		// It has gone already if it was listed twice, and too large to keep.
		if (renameat(folder_fd, name, cache->fd, name) < 0)
			return errno == ENOENT ? NULL : td_error_os("cannot move it to the cache");
		TD_TRY_ALLOC(entry, entry ?: add(cache, &blob->digest));
		entry->state = READY;
	}
	utimensat(cache->fd, name, NULL, 0);
	keep(cache, entry, td_blob_stored_bytes(blob));
	drop_if_unwanted(cache, entry);
	return NULL;
}

struct td_error *td_cache_adopt(struct td_cache *cache, int folder_fd, const struct td_blob *blob)
{
	pthread_mutex_lock(&cache->lock);
	struct td_error *err = adopt(cache, folder_fd, blob);
	trim(cache);
	pthread_mutex_unlock(&cache->lock);
	return err;
}

void td_cache_forget(struct td_cache *cache, const struct td_digest *digest)
{
	pthread_mutex_lock(&cache->lock);
	struct cached *entry = find(cache, digest);
	if (entry) {
		stop_keeping(cache, entry);
		drop_if_unwanted(cache, entry);
	}
	pthread_mutex_unlock(&cache->lock);
}

void td_cache_write_metrics(struct td_cache *cache, struct td_writer *out)
{
	pthread_mutex_lock(&cache->lock);
	td_write_counter(out, "cache_hits_total", cache->hits,
			 "Blobs opened without a fetch of their own.");
	td_write_counter(out, "cache_misses_total", cache->misses, "Blobs that had to be fetched.");
	td_write_counter(out, "cache_fetched_bytes_total", cache->fetched_bytes,
			 "The size of the blobs fetched.");
	td_write_counter(out, "cache_evictions_total", cache->evictions,
			 "Blobs dropped to make room.");
	td_write_gauge(out, "cache_bytes", cache->bytes, "The size of the cache.");
	pthread_mutex_unlock(&cache->lock);
}

struct leftover {
	struct td_blob blob;
	struct timespec used;
};

struct leftovers {
	TD_VEC(struct leftover) list;
};

static int compare_ages(const void *a, const void *b)
{
	const struct leftover *x = a, *y = b;
	return TD_COMPARE(x->used.tv_sec, y->used.tv_sec) ?:
		       TD_COMPARE(x->used.tv_nsec, y->used.tv_nsec);
}

static struct td_error *find_leftovers(int cache_fd, struct leftovers *found)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_open_folder(cache_fd, ".", &fd));
	TD_CLEANUP(closedirp) DIR *folder = fdopendir(fd);
	if (!folder)
		return td_error_os("cannot list the cache");
	td_take_fd(&fd);
	for (const struct dirent *file; (errno = 0, file = readdir(folder));) {
		struct td_digest digest;
		struct stat st;
		if (td_digest_parse(file->d_name, &digest) &&
		    fstatat(cache_fd, file->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			TD_TRY(td_vec_push(
				&found->list,
				(struct leftover){ { digest, (uint64_t)st.st_size }, st.st_mtim }));
	}
	return errno ? td_error_os("cannot list the cache") : NULL;
}

static struct td_error *take_over(struct td_cache *cache)
{
	TD_AUTO_VEC struct leftovers found = { 0 };
	TD_TRY(find_leftovers(cache->fd, &found));
	td_vec_sort(&found.list, compare_ages);
	td_vec_each (leftover, &found.list) {
		struct cached *entry;
		TD_TRY_ALLOC(entry, add(cache, &leftover->blob.digest));
		keep(cache, entry, leftover->blob.size_bytes);
		drop_if_unwanted(cache, entry);
	}
	trim(cache);
	return NULL;
}

struct td_error *td_cache_open(int dir_fd, const char *path, uint64_t max_bytes,
			       td_cache_fetcher *fetch, void *context, struct td_cache **ret)
{
	TD_CLEANUP(td_cache_closep) struct td_cache *cache = NULL;
	TD_TRY_ALLOC(cache, malloc(sizeof(*cache)));
	*cache = (struct td_cache){ .fd = -1,
				    .max_bytes = max_bytes,
				    .fetch = fetch,
				    .context = context,
				    .lock = PTHREAD_MUTEX_INITIALIZER,
				    .loaded = PTHREAD_COND_INITIALIZER };
	TAILQ_INIT(&cache->queue);
	TD_TRY(td_disk_open_folder(dir_fd, path, &cache->fd));
	pthread_mutex_lock(&cache->lock);
	struct td_error *err = take_over(cache);
	pthread_mutex_unlock(&cache->lock);
	TD_TRY(err);
	*ret = TD_TAKE(cache);
	return NULL;
}

void td_cache_close(struct td_cache *cache)
{
	tdestroy(cache->tree, free);
	td_closep(&cache->fd);
	free(cache);
}
