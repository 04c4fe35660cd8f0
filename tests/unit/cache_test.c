#include "store/blobs/cache.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/common/disk.h"
#include "tests/unit/kit/check.h"

#define BLOCK ((size_t)4096)
#define ROOM 4 // in blocks
#define BLOBS 8
#define OVERSIZE (BLOBS - 1) // the others have one block each
#define THREADS 8

// Blob N is filled with the byte N.
struct scene {
	char path[32];
	int fd;
	struct td_cache *cache;
	struct td_blob blobs[BLOBS];
	char bytes[BLOBS][(ROOM + 1) * BLOCK];
	atomic_uint fetches, seed, wrong_reads;
	atomic_bool fails, stalls; // the next fetch only
	sem_t began, may_end;
};

static struct td_error *fetch(void *context, const struct td_digest *digest, int fd)
{
	struct scene *scene = context;
	size_t n = 0;
	while (strcmp(scene->blobs[n].digest.hex, digest->hex) != 0)
		n++;
	scene->fetches++;
	TD_TRY(td_write_all(fd, scene->bytes[n], 1));
	if (atomic_exchange(&scene->stalls, false)) {
		sem_post(&scene->began);
		sem_wait(&scene->may_end);
	}
	if (atomic_exchange(&scene->fails, false))
		return td_error_new(TD_UNAVAILABLE, "cut short");
	return td_write_all(fd, scene->bytes[n], scene->blobs[n].size_bytes - 1);
}

static void restart(struct scene *scene, size_t blocks)
{
	td_cache_closep(&scene->cache);
	assert_ok(td_cache_open(scene->fd, ".", blocks * BLOCK, fetch, scene, &scene->cache));
}

static int set_up(void **state)
{
	struct scene *scene = *state = calloc(1, sizeof(*scene));
	strcpy(scene->path, "/tmp/tracedepot-cache-XXXXXX");
	assert_ok(td_disk_open_folder(AT_FDCWD, mkdtemp(scene->path), &scene->fd));
	for (int n = 0; n < BLOBS; n++) {
		struct td_blob *blob = &scene->blobs[n];
		blob->size_bytes = n == OVERSIZE ? sizeof(scene->bytes[n]) : BLOCK;
		memset(scene->bytes[n], n, blob->size_bytes);
		assert_ok(td_hash_bytes(scene->bytes[n], blob->size_bytes, &blob->digest));
	}
	sem_init(&scene->began, 0, 0);
	sem_init(&scene->may_end, 0, 0);
	restart(scene, ROOM);
	return 0;
}

static int tear_down(void **state)
{
	TD_AUTO_FREE struct scene *scene = *state;
	td_cache_close(scene->cache);
	close(scene->fd);
	assert_ok(td_disk_remove(AT_FDCWD, scene->path));
	return (int)scene->wrong_reads;
}

// Any thread may call this, so it only counts what is wrong.
static void read_blob(struct scene *scene, size_t n)
{
	TD_AUTO_CLOSE int fd = -1;
	struct td_blob found;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_cache_get(scene->cache, &scene->blobs[n].digest, &fd) ?:
				       td_blob_measure(fd, &found);
	scene->wrong_reads += err || strcmp(found.digest.hex, scene->blobs[n].digest.hex) != 0;
}

// Reads the blobs that the digits name, and returns the number of fetches.
static unsigned read_blobs(struct scene *scene, const char *digits)
{
	unsigned before = scene->fetches;
	for (; *digits; digits++)
		read_blob(scene, (size_t)(*digits - '0'));
	return scene->fetches - before;
}

static void assert_kept(struct scene *scene, const char *digits)
{
	for (int n = 0; n < BLOBS; n++)
		assert_int_equal(faccessat(scene->fd, scene->blobs[n].digest.hex, F_OK, 0) == 0,
				 strchr(digits, '0' + n) != NULL);
}

static void the_least_recently_used_go_first(void **state)
{
	assert_int_equal(read_blobs(*state, "01230145"), 6);
	assert_kept(*state, "0145");
}

static void a_blob_too_large_is_served_and_evicts_nothing(void **state)
{
	assert_int_equal(read_blobs(*state, "0177"), 4);
	assert_kept(*state, "01");
}

static void a_restart_keeps_files_and_their_order(void **state)
{
	struct scene *scene = *state;
	read_blobs(scene, "0123");
	for (int n = 0; n < ROOM; n++)
		utimensat(scene->fd, scene->blobs[n].digest.hex,
			  (struct timespec[]){ { n }, { n } }, 0);
	read_blobs(scene, "0");
	restart(scene, 2);
	assert_kept(scene, "03");
	assert_int_equal(read_blobs(scene, "03"), 0);
}

static void partial_and_lost_files_are_fetched_again(void **state)
{
	struct scene *scene = *state;
	read_blobs(scene, "123");
	// What a power cut may leave: the right size, but no data.
	TD_AUTO_CLOSE int fd = openat(scene->fd, scene->blobs[1].digest.hex, O_WRONLY | O_TRUNC);
	assert_int_equal(ftruncate(fd, BLOCK), 0);
	restart(scene, ROOM);
	assert_int_equal(read_blobs(scene, "123"), 1);
	assert_ok(td_disk_empty_folder(scene->fd, "."));
	assert_int_equal(read_blobs(scene, "22"), 1);
}

static void a_failure_leaves_nothing(void **state)
{
	struct scene *scene = *state;
	scene->fails = true;
	int fd;
	assert_fails(td_cache_get(scene->cache, &scene->blobs[1].digest, &fd), TD_UNAVAILABLE,
		     "cut short");
	assert_kept(scene, "");
	assert_int_equal(read_blobs(scene, "1"), 1);
}

static void *read_first(void *scene)
{
	read_blob(scene, 0);
	return NULL;
}

static void one_fetch_serves_all_and_holds_up_no_other(void **state)
{
	struct scene *scene = *state;
	scene->stalls = true;
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, read_first, scene);
	sem_wait(&scene->began);
	read_blobs(scene, "12345");
	sem_post(&scene->may_end);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(scene->fetches, 1 + 5);
}

static void *churn(void *context)
{
	struct scene *scene = context;
	unsigned seed = scene->seed++;
	for (int i = 0; i < 300; i++) {
		size_t n = (size_t)rand_r(&seed) % BLOBS;
		if (i % 5)
			read_blob(scene, n);
		else
			td_cache_forget(scene->cache, &scene->blobs[n].digest);
	}
	return NULL;
}

static void every_read_is_whole_amid_evictions(void **state)
{
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, *state);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	read_blobs(*state, "0123");
	assert_kept(*state, "0123");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_least_recently_used_go_first),
		TEST(a_blob_too_large_is_served_and_evicts_nothing),
		TEST(a_restart_keeps_files_and_their_order),
		TEST(partial_and_lost_files_are_fetched_again),
		TEST(a_failure_leaves_nothing),
		TEST(one_fetch_serves_all_and_holds_up_no_other),
		TEST(every_read_is_whole_amid_evictions),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
