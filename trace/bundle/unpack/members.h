// The names in one archive, as extracting it would leave them: a later member replaces an earlier
// one, and links lead to other members or nowhere. All zeroes is an empty set.
#pragma once

#include "base/map.h"
#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"

struct td_member {
	char *path;
	char *target; // a symbolic link's, as a path from the top; NULL for a file
	struct td_spooled file;
};

// Members that deserve a warning.
struct td_oddity {
	size_t count;
	char *first_path;
};

struct td_members {
	TD_VEC(struct td_member) list;
	struct td_map by_path;
	struct td_oddity replaced, dangling;
};

// Names and targets are as the archive has them.
TD_MUST_USE struct td_error *td_members_add_file(struct td_members *members, const char *name,
						 const struct td_spooled *file);
TD_MUST_USE struct td_error *td_members_add_hard_link(struct td_members *members, const char *name,
						      const char *target);
TD_MUST_USE struct td_error *td_members_add_symlink(struct td_members *members, const char *name,
						    const char *target);

// Adds the files, and the links that lead to one, to the listing.
TD_MUST_USE struct td_error *td_members_list(struct td_members *members, struct td_listing *listing,
					     struct td_warnings *warnings);
void td_members_deinit(struct td_members *members);
