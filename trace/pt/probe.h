// Finds the length and kind of instructions by asking libipt, so that blocks agree with what
// libipt decodes even where the bytes are not valid code. Not thread-safe.
#pragma once

#include "trace/pt/blocks.h"

struct td_probed {
	uint8_t size;
	enum td_exit exit;
	uint64_t target; // of a direct branch; else the next address
};

TD_MUST_USE struct td_error *td_probe_new(struct td_probe **ret);
// Accepts NULL.
void td_probe_free(struct td_probe *probe);
TD_DEFINE_CLEANUP(struct td_probe, td_probe_free)

void td_probe_seek(struct td_probe *probe, const struct td_region *region, uint64_t address,
		   unsigned bits);
// Returns false if no instruction follows. After a branch, seek again.
bool td_probe_next(struct td_probe *probe, struct td_probed *ret);
