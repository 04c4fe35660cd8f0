// Supplements: the files that hold part of a module's DWARF, and are known by an id in hex.
//
// For the file that dwz makes, that is its build id. A .dwo file has its unit's id. A .dwp package
// has the sum of its units' ids, and then their number.
#pragma once

#include "base/names.h"
#include "trace/symbols/elf.h"

#define TD_MAX_SUPPLEMENTS 16384 // in one bundle

struct td_supplement_id {
	char hex[2 * TD_BUILD_ID_MAX_BYTES + 1]; // empty for none
};

// Gives none for any other file, and for a damaged one.
TD_MUST_USE struct td_error *td_supplement_identify(struct td_elf *file,
						    struct td_supplement_id *ret);
// The id of a file with these split units, which are the map's keys.
struct td_supplement_id td_supplement_of_units(const struct td_map *ids);
struct td_supplement_id td_supplement_of_unit(uint64_t id);

// The path of dwz's file, as a module's DWARF names it; or NULL.
const char *td_supplement_link(const struct td_elf *dwarf, struct td_supplement_id *ret);
// A quick test, which errs towards yes.
bool td_supplements_may_serve(const struct td_elf *dwarf);

struct td_supplement {
	const char *key;
	struct td_supplement_id id;
	bool is_tried;
	struct td_elf *elf;
};

// Those of a recording. Each is opened when it is first needed. Set the first two members, as in
// a td_files, and leave the rest zero. Not thread-safe.
struct td_supplements {
	struct td_error *(*open)(void *context, const char *key, int *ret_fd);
	void *context;
	TD_VEC(struct td_supplement) all;
	struct td_map by_id;
	TD_VEC(uint32_t) packages;
	size_t known_count; // of those in `by_id`

	bool was_asked;		// for any, found or not
	struct td_names wanted; // the ids that would have served, of those that were missed
	char *missed;		// the name of the first; the owner may take it
};

// Borrows `key`. `id` may be NULL.
TD_MUST_USE struct td_error *td_supplements_add(struct td_supplements *supplements, const char *id,
						const char *key);
void td_supplements_deinit(struct td_supplements *supplements);

// Both give NULL for what is absent or unreadable. A file lives as long as `supplements`.
TD_MUST_USE struct td_error *td_supplements_find(struct td_supplements *supplements, const char *id,
						 struct td_elf **ret);
// After td_supplements_find(): one of the `packages`.
TD_MUST_USE struct td_error *td_supplements_open(struct td_supplements *supplements,
						 uint32_t number, struct td_elf **ret);

TD_MUST_USE struct td_error *td_supplements_miss(struct td_supplements *supplements, const char *id,
						 const char *name);
