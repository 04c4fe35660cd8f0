// A mapping is looked up in /proc/self/maps when its code is first translated. That finds those
// that QEMU's loader made as well as the program's own.
#include "collector/qemu/plugin/maps.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "collector/qemu/plugin/process.h"

struct range {
	uint64_t start, end;
	struct td_note *note; // NULL without a file
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static TD_VEC(struct range) ranges;

TD_DEFINE_CLEANUP(FILE, fclose)

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

// A part of `whole`, with a note of its own. It cannot have displaced code since the last removal,
// so that is early enough for its start.
static struct range part_of(const struct td_note *whole, const char *path, uint64_t start,
			    uint64_t end)
{
	if (!whole)
		return (struct range){ start, end };
	struct td_note note = { .kind = TD_NOTE_MAPPING,
				.tsc = td_guest.unmapped_tsc,
				.address = start,
				.length = end - start,
				.file_offset = whole->file_offset + (start - whole->address),
				.file = whole->file };
	return (struct range){ start, end, td_guest_note(&note, path ?: whole->text) };
}

// Without memory, the range is only looked up again.
static void remember(struct range range)
{
	td_error_free(td_vec_push(&ranges, range));
}

static void adopt_in_child(void)
{
	td_vec_each (range, &ranges)
		*range = part_of(range->note, NULL, range->start, range->end);
	unlock();
}

void td_maps_init(void)
{
	pthread_atfork(lock, unlock, adopt_in_child);
}

// `rest` is a line of /proc/self/maps from its permissions on.
static void add(uint64_t start, uint64_t end, char *rest)
{
	struct td_note whole = { .address = start,
				 .file_offset = strtoull(rest + strlen(" rwxp"), NULL, 16) };
	rest[strcspn(rest, "\n")] = '\0';
	char *path = strchr(rest, '/');
	if (!path || td_starts_with(path, "/memfd:") || td_starts_with(path, "/dev/zero") ||
	    td_starts_with(path, "/SYSV")) {
		remember((struct range){ start, end });
		return;
	}
	struct stat status;
	if (!stat(path, &status))
		whole.file = td_file_identify(&status);
	else if (td_ends_with(path, " (deleted)"))
		path[strlen(path) - strlen(" (deleted)")] = '\0';
	remember(part_of(&whole, path, start, end));
}

static void look_up(uint64_t address)
{
	TD_CLEANUP(fclosep) FILE *maps = fopen("/proc/thread-self/maps", "re");
	TD_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	uint64_t base = td_guest.base;
	while (maps && getline(&line, &capacity, maps) > 0) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		if (address + base >= start && address + base < end) {
			add(TD_MAX(start, base) - base, end - base, rest);
			return;
		}
	}
}

void td_maps_cover(uint64_t address)
{
	lock();
	bool is_known = false;
	td_vec_each (range, &ranges)
		is_known |= address >= range->start && address < range->end;
	if (!is_known)
		look_up(address);
	unlock();
}

void td_maps_remove(uint64_t address, uint64_t length)
{
	uint64_t end = (address + length + TD_PAGE_BYTES - 1) & -TD_PAGE_BYTES;
	if (address % TD_PAGE_BYTES || end <= address)
		return;
	lock();
	for (size_t i = ranges.count; i--;) {
		struct range old = ranges.items[i];
		if (old.end <= address || old.start >= end)
			continue;
		ranges.items[i] = ranges.items[--ranges.count];
		if (old.note)
			td_guest.unmapped_tsc = old.note->until_tsc = td_guest_tsc();
		// QEMU keeps its translations of the rest, so that would not be looked up again.
		if (old.start < address)
			remember(part_of(old.note, NULL, old.start, address));
		if (old.end > end)
			remember(part_of(old.note, NULL, end, old.end));
	}
	unlock();
}
