// What the ELF files of a listing are. Each is read once, when first needed. Not thread-safe.
#pragma once

#include "base/map.h"
#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/symbols/elf.h"

struct td_binary {
	char *key;
	char *problem; // why it is no usable ELF file; the rest is then zero
	char build_id[2 * TD_BUILD_ID_MAX_BYTES + 1];
	bool has_code, has_debug_info;
	bool is_supplement; // then `build_id` is its id
};

// Set the first two members, and leave the rest zero.
struct td_binaries {
	const struct td_listing *listing;
	const struct td_files *files;
	TD_VEC(struct td_binary *) all;
	struct td_map by_key;
	bool is_indexed, may_need_supplements;
	struct td_map code_by_id, debug_by_id;
};

// The results live as long as `binaries`. The key need not be in the listing.
TD_MUST_USE struct td_error *td_binaries_inspect(struct td_binaries *binaries, const char *key,
						 const struct td_binary **ret);

enum td_binary_part { TD_BINARY_CODE, TD_BINARY_DEBUG_INFO };

// A file of the listing with this build id that has the part, or NULL.
TD_MUST_USE struct td_error *td_binaries_find(struct td_binaries *binaries, const char *build_id,
					      enum td_binary_part part,
					      const struct td_binary **ret);

// After its modules have been looked for: gives the bundle the listing's supplements that it lacks.
TD_MUST_USE struct td_error *td_binaries_add_supplements(struct td_binaries *binaries,
							 struct td_bundle *bundle);

void td_binaries_deinit(struct td_binaries *binaries);
