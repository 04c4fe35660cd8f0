// Saves a bundle with only a range of each of its tracks.
#pragma once

#include "trace/bundle/save.h"
#include "trace/replay/packets.h"

struct td_cut {
	const char *key; // the very string that the bundle has, for two files may be equal
	uint32_t track;	 // which was loaded
	uint64_t offset, size;
};

// A TD_VEC.
struct td_cuts {
	struct td_cut *items;
	size_t count, capacity;
};

// As td_save_archive() does. A damaged file fails it before anything is written.
TD_MUST_USE struct td_error *td_save_cut_archive(const struct td_bundle *bundle,
						 const struct td_cuts *cuts,
						 struct td_packets *packets,
						 enum td_archive_format format,
						 struct td_writer *out);
