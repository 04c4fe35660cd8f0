// Shares the files of a listing out among a recording's paths.
//
// Two passes. In the first, each path claims the file that it fits best. In the second, a path gets
// its file only if no other fits it as well: where "a/cpu.pt" is there and "b/cpu.pt" is not, the
// shared base name must not make one stand for both.
#pragma once

#include "trace/bundle/listing.h"

struct td_claim {
	size_t quality;
	char *path;
	bool is_contested; // by a different path of the same quality
};

// Set the first two members, and leave the rest zero.
struct td_claims {
	const struct td_listing *listing;
	const char *origin;
	TD_VEC(struct td_claim) list; // one for each entry
};

// Where a path leads. Without a key it is missing or, with a doubt, ambiguous.
struct td_path_place {
	char *key;
	char *doubt;
	const struct td_entry *by_tail; // set if only its tail led there
};

// `path` may be NULL.
TD_MUST_USE struct td_error *td_claims_stake(struct td_claims *claims, const char *path);
// `ret` must be all zeroes.
TD_MUST_USE struct td_error *td_claims_locate(struct td_claims *claims, const char *path,
					      struct td_path_place *ret);

void td_claims_deinit(struct td_claims *claims);
void td_path_place_deinit(struct td_path_place *place);
