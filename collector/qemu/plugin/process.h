// What the plugin knows of the process that it is in.
//
// QEMU's callbacks carry no context, so the plugin keeps its state in globals. Each guest thread is
// a host thread with the same id.
#pragma once

#include "collector/qemu/invocation.h"

#define TD_PAGE_BYTES UINT64_C(4096)

struct td_guest {
	struct td_shared *shared; // NULL if the recorder has gone
	struct td_plugin_arguments plugin_arguments;
	const char *path; // of the program
	unsigned bits;
	uintptr_t base; // a host address, less the guest's
	// When code was last taken out of the address space, or 0.
	_Atomic uint64_t unmapped_tsc;
};

extern struct td_guest td_guest;

uint64_t td_guest_tsc(void);

static inline void *td_guest_pointer(uint64_t address)
{
	return (void *)(td_guest.base + address); // NOLINT(performance-no-int-to-ptr)
}

// Both fail on a bad address, and do not fault.
bool td_guest_read(uint64_t address, void *ret, size_t size);
bool td_guest_read_word(uint64_t address, uint64_t *ret);

// Publishes a copy of `fields` for this process. Returns it, or NULL if there is no room.
struct td_note *td_guest_note(const struct td_note *fields, const char *text);
