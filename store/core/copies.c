#include "store/core/copies.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/packed.h"

#define MAX_COPIES 64
#define MAX_KEPT_BYTES (UINT64_C(512) << 20) // but for the largest copy
// Shorter than the time after which Linux writes a file back, so most never reach the disk.
#define MAX_IDLE_MS 20000
// Up to this size a copy is made in memory, so that questions are answered on a full disk too.
#define MAX_MEMORY_COPY_BYTES (UINT64_C(32) << 20)

struct copy {
	struct td_digest digest; // empty in a free slot
	int stored_fd, plain_fd;
	uint64_t size, used_ms;
};

struct unpacking {
	const struct td_digest *digest;
	LIST_ENTRY(unpacking) link;
};

struct td_copies {
	int folder_fd;
	pthread_mutex_t lock;
	pthread_cond_t unpacked;
	LIST_HEAD(, unpacking) unpackings;
	struct copy slots[MAX_COPIES];
};

struct td_error *td_copies_new(int folder_fd, struct td_copies **ret)
{
	TD_TRY_ALLOC(*ret, malloc(sizeof(**ret)));
	**ret = (struct td_copies){ folder_fd, PTHREAD_MUTEX_INITIALIZER,
				    PTHREAD_COND_INITIALIZER };
	return NULL;
}

// Lets go of the lock meanwhile, for it takes time to free a large file.
static void drop(struct td_copies *copies, struct copy *copy)
{
	struct copy dropped = *copy;
	*copy = (struct copy){ 0 };
	pthread_mutex_unlock(&copies->lock);
	td_closep(&dropped.stored_fd);
	td_closep(&dropped.plain_fd);
	pthread_mutex_lock(&copies->lock);
}

void td_copies_free(struct td_copies *copies)
{
	if (!copies)
		return;
	for (struct copy *copy = copies->slots; copy < copies->slots + MAX_COPIES; copy++) {
		if (!copy->digest.hex[0])
			continue;
		td_closep(&copy->stored_fd);
		td_closep(&copy->plain_fd);
	}
	free(copies);
}

// A free slot, once there is room for `size` more bytes.
static struct copy *make_room(struct td_copies *copies, uint64_t size)
{
	for (;;) {
		struct copy *vacant = NULL, *oldest = NULL;
		uint64_t total = size, largest = size;
		for (struct copy *copy = copies->slots; copy < copies->slots + MAX_COPIES; copy++) {
			total += copy->size;
			largest = TD_MAX(largest, copy->size);
			if (!copy->digest.hex[0])
				vacant = copy;
			else if (!oldest || copy->used_ms < oldest->used_ms)
				oldest = copy;
		}
		if (!oldest || (vacant && total - largest <= MAX_KEPT_BYTES))
			return vacant;
		drop(copies, oldest);
	}
}

void td_copies_keep(struct td_copies *copies, const struct td_digest *digest, int stored_fd,
		    int plain_fd)
{
	struct stat st;
	uint64_t size = fstat(plain_fd, &st) == 0 ? (uint64_t)st.st_size : 0;
	pthread_mutex_lock(&copies->lock);
	struct copy *slot = make_room(copies, size);
	*slot = (struct copy){ *digest, stored_fd, plain_fd, size, td_monotonic_ms() };
	pthread_mutex_unlock(&copies->lock);
}

void td_copies_sweep(struct td_copies *copies)
{
	pthread_mutex_lock(&copies->lock);
	for (struct copy *copy = copies->slots; copy < copies->slots + MAX_COPIES; copy++) {
		if (!copy->digest.hex[0])
			continue;
		struct stat st;
		if (td_monotonic_ms() - copy->used_ms > MAX_IDLE_MS ||
		    fstat(copy->stored_fd, &st) < 0 || !st.st_nlink)
			drop(copies, copy);
	}
	pthread_mutex_unlock(&copies->lock);
}

// Unlike a duplicate, it has a position of its own, and no worker can write through it.
static struct td_error *reopen(int fd, int *ret_fd)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	*ret_fd = open(path, O_RDONLY | O_CLOEXEC);
	return *ret_fd < 0 ? td_error_os("cannot open the copy of a blob") : NULL;
}

static struct td_error *write_to(void *fd, const void *data, size_t size)
{
	return td_error_wrap(td_write_all(*(int *)fd, data, size), "cannot unpack a blob");
}

static struct td_error *unpack(struct td_copies *copies, const struct td_unpacker *unpacker,
			       int stored_fd, int *ret_fd)
{
	TD_AUTO_CLOSE int fd =
		unpacker->size <= MAX_MEMORY_COPY_BYTES ?
			memfd_create("blob", MFD_CLOEXEC) :
			openat(copies->folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return td_error_os("cannot unpack a blob");
	TD_TRY(td_unpacker_drain(unpacker, write_to, &fd));
	TD_AUTO_CLOSE int kept_fd = -1;
	TD_TRY(reopen(stored_fd, &kept_fd));
	TD_TRY(reopen(fd, ret_fd));
	td_copies_keep(copies, &unpacker->digest, td_take_fd(&kept_fd), td_take_fd(&fd));
	return NULL;
}

static bool is_being_unpacked(const struct td_copies *copies, const struct td_digest *digest)
{
	const struct unpacking *unpacking;
	LIST_FOREACH(unpacking, &copies->unpackings, link)
	if (strcmp(unpacking->digest->hex, digest->hex) == 0)
		return true;
	return false;
}

// With the lock, which it lets go of meanwhile.
static struct td_error *find_or_unpack(struct td_copies *copies, const struct td_unpacker *unpacker,
				       int stored_fd, int *ret_fd)
{
	while (is_being_unpacked(copies, &unpacker->digest))
		pthread_cond_wait(&copies->unpacked, &copies->lock);
	for (struct copy *copy = copies->slots; copy < copies->slots + MAX_COPIES; copy++) {
		if (strcmp(copy->digest.hex, unpacker->digest.hex) == 0) {
			copy->used_ms = td_monotonic_ms();
			return reopen(copy->plain_fd, ret_fd);
		}
	}
	struct unpacking unpacking = { &unpacker->digest };
	LIST_INSERT_HEAD(&copies->unpackings, &unpacking, link);
	pthread_mutex_unlock(&copies->lock);
	struct td_error *err = unpack(copies, unpacker, stored_fd, ret_fd);
	pthread_mutex_lock(&copies->lock);
	LIST_REMOVE(&unpacking, link);
	pthread_cond_broadcast(&copies->unpacked);
	return err;
}

struct td_error *td_copies_open(struct td_copies *copies, const struct td_digest *digest,
				int stored_fd, int *ret_fd)
{
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	TD_TRY(td_unpacker_init_file(&unpacker, &stored_fd, digest));
	if (!unpacker.is_packed)
		return reopen(stored_fd, ret_fd);
	pthread_mutex_lock(&copies->lock);
	struct td_error *err = find_or_unpack(copies, &unpacker, stored_fd, ret_fd);
	pthread_mutex_unlock(&copies->lock);
	return err;
}
