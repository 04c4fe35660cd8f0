#include "store/core/atlases.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "trace/symbols/atlas/atlas.h"

#define MAX_MODULES 128
#define MAX_KEPT_BYTES (2 * TD_MAX_ATLAS_BYTES)
// Reading all of a module costs several times what one trace reads of it.
#define DUE_ASKINGS 3

struct entry {
	struct td_module_key key;
	uint64_t last_use; // 0 in a free entry
	unsigned askings;
	bool is_tried;
	int fd; // if it has a size
	size_t size;
};

struct td_atlases {
	pthread_mutex_t lock;
	uint64_t uses; // the clock of `last_use`
	bool is_making;
	struct entry entries[MAX_MODULES];
};

struct td_error *td_atlases_new(struct td_atlases **ret)
{
	TD_TRY_ALLOC(*ret, calloc(1, sizeof(**ret)));
	pthread_mutex_init(&(*ret)->lock, NULL);
	return NULL;
}

static void drop(struct entry *entry)
{
	if (entry->size)
		td_closep(&entry->fd);
	*entry = (struct entry){ 0 };
}

void td_atlases_free(struct td_atlases *atlases)
{
	for (size_t i = 0; atlases && i < MAX_MODULES; i++)
		drop(&atlases->entries[i]);
	free(atlases);
}

// If the module has no entry and `adds`, it gets the one that was used least lately.
static struct entry *use(struct td_atlases *atlases, const struct td_module_key *key, bool adds)
{
	struct entry *found = NULL, *oldest = atlases->entries;
	for (struct entry *entry = oldest; entry < atlases->entries + MAX_MODULES; entry++) {
		if (!strcmp(entry->key.file.hex, key->file.hex) &&
		    !strcmp(entry->key.debug_file.hex, key->debug_file.hex))
			found = entry;
		if (entry->last_use < oldest->last_use)
			oldest = entry;
	}
	if (!found && adds) {
		drop(oldest);
		found = oldest;
		found->key = *key;
	}
	if (found)
		found->last_use = ++atlases->uses;
	return found;
}

struct td_error *td_atlases_open(struct td_atlases *atlases, const struct td_module_key *key,
				 bool counts, int *ret_fd)
{
	TD_LOCK(&atlases->lock);
	struct entry *entry = use(atlases, key, counts);
	*ret_fd = -1;
	if (entry && counts && entry->askings < DUE_ASKINGS)
		entry->askings++;
	if (entry && entry->size && (*ret_fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return td_error_os("cannot open an atlas");
	return NULL;
}

static void keep(struct td_atlases *atlases, const struct td_module_key *key, int fd, size_t size)
{
	TD_LOCK(&atlases->lock);
	struct entry *kept = use(atlases, key, true);
	*kept = (struct entry){ *key, kept->last_use, DUE_ASKINGS, true, fd, size };
	for (;;) {
		struct entry *oldest = kept;
		size_t total = 0;
		for (struct entry *entry = atlases->entries; entry < atlases->entries + MAX_MODULES;
		     entry++) {
			total += entry->size;
			if (entry->size && entry->last_use < oldest->last_use)
				oldest = entry;
		}
		if (total <= MAX_KEPT_BYTES)
			return;
		drop(oldest);
	}
}

static struct td_error *make(struct td_atlases *atlases, const struct td_caller *caller,
			     const struct td_module_key *key)
{
	uint64_t began_ms = td_monotonic_ms();
	TD_AUTO_WRITER struct td_writer atlas = { 0 };
	TD_TRY(td_call_atlas(caller, key, &atlas));
	TD_AUTO_CLOSE int fd = memfd_create("atlas", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return td_error_os("cannot keep it");
	TD_TRY(td_write_all(fd, atlas.data, atlas.size));
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
		return td_error_os("cannot seal it");
	keep(atlases, key, td_take_fd(&fd), atlas.size);
	td_log(TD_LOG_INFO, "symbols kept", td_log_text("module", key->file.hex),
	       td_log_number("bytes", (int64_t)atlas.size),
	       td_log_number("ms", (int64_t)(td_monotonic_ms() - began_ms)));
	return NULL;
}

// `is_maker`: this thread took the last one.
static bool take_due(struct td_atlases *atlases, bool is_maker, struct td_module_key *ret)
{
	TD_LOCK(&atlases->lock);
	if (atlases->is_making && !is_maker)
		return false;
	struct entry *entry = atlases->entries, *end = entry + MAX_MODULES;
	while (entry < end && (entry->askings < DUE_ASKINGS || entry->is_tried))
		entry++;
	atlases->is_making = entry < end;
	if (entry == end)
		return false;
	entry->is_tried = true;
	*ret = entry->key;
	return true;
}

void td_atlases_make_due(struct td_atlases *atlases, const struct td_caller *caller)
{
	struct td_module_key key;
	for (bool is_maker = false; take_due(atlases, is_maker, &key); is_maker = true) {
		TD_CLEANUP(td_error_freep) struct td_error *err = make(atlases, caller, &key);
		if (err && err->code != TD_UNAVAILABLE)
			td_log(TD_LOG_INFO, "symbols not kept", td_log_text("module", key.file.hex),
			       td_log_text("error", err->message));
	}
}
