#include "collector/qemu/plugin/process.h"

#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

struct td_guest td_guest;

uint64_t td_guest_tsc(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool td_guest_read(uint64_t address, void *ret, size_t size)
{
	struct iovec to = { ret, size }, from = { td_guest_pointer(address), size };
	return process_vm_readv(gettid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

bool td_guest_read_word(uint64_t address, uint64_t *ret)
{
	*ret = 0;
	return td_guest_read(address, ret, td_guest.bits / 8);
}

// Storing the size is what claims a note, so that one whose writer was killed can be passed over.
static struct td_note *claim_note(uint32_t size)
{
	static _Atomic size_t known_end;
	for (size_t offset = known_end; offset + size <= TD_NOTES_BYTES;) {
		struct td_note *note = (void *)(td_guest.shared->notes + offset);
		uint32_t found = 0;
		if (atomic_compare_exchange_strong(&note->size, &found, size)) {
			known_end = offset + size;
			return note;
		}
		offset += found;
	}
	td_guest.shared->lost_notes = true;
	return NULL;
}

struct td_note *td_guest_note(const struct td_note *fields, const char *text)
{
	size_t length = strlen(text), start = offsetof(struct td_note, tsc);
	struct td_note *note = claim_note((uint32_t)(sizeof(*note) + length + 8) & ~7u);
	if (!note)
		return NULL;
	note->pid = (uint64_t)getpid();
	memcpy((char *)note + start, (const char *)fields + start, sizeof(*note) - start);
	memcpy(note->text, text, length + 1);
	note->kind = fields->kind;
	return note;
}
