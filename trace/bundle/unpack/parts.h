// The parts of a form, whose files are merged into one listing.
#pragma once

#include "trace/bundle/listing.h"

struct td_unpacked_part {
	char *name;
	bool is_archive;
	struct td_listing files;
};

// All zeroes is an empty list.
struct td_parts {
	TD_VEC(struct td_unpacked_part) list;
};

void td_parts_deinit(struct td_parts *parts);

// Parts that have different files at one path each get a folder, so that a path picks one file:
// the archive's name if no other part has it, or else "part-N".
TD_MUST_USE struct td_error *td_parts_merge(const struct td_parts *parts, struct td_listing *ret);

// Adds the files under `folder`, which may be "".
TD_MUST_USE struct td_error *td_listing_graft(struct td_listing *listing, const char *folder,
					      const struct td_listing *files);
