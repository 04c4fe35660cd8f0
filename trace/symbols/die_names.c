#include "trace/symbols/die_names.h"

#include <string.h>

#include "base/text.h"
#include "trace/symbols/demangle.h"

#define MAX_CACHED_ENTRIES 200000
#define MAX_LINKS 8 // from an inlined call to the declaration
#define MAX_SCOPES 32
#define UNNAMED_TYPE "{unnamed type}"

// An offset would not do, since entries come from several files.
static uint64_t key_of(const Dwarf_Die *die)
{
	return (uintptr_t)die->addr;
}

static const char *mangled_name(Dwarf_Die *die)
{
	// In C, a linkage name is an assembler alias, such as __GI_abort.
	const char *name = td_die_string(die, DW_AT_linkage_name) ?:
				   td_die_string(die, DW_AT_MIPS_linkage_name);
	return name && td_symbol_is_mangled(name) ? name : NULL;
}

static struct td_error *index_entry(void *context, Dwarf_Die *die, uint32_t *scope)
{
	struct td_die_names *cache = context;
	int tag = dwarf_tag(die);
	if (tag != DW_TAG_subprogram && tag != DW_TAG_namespace && tag != DW_TAG_class_type &&
	    tag != DW_TAG_structure_type && tag != DW_TAG_union_type)
		return NULL;
	if (*scope != TD_NONE)
		TD_TRY(td_map_put(&cache->scope_by_entry, key_of(die), *scope));
	*scope = (uint32_t)cache->scopes.count;
	return td_vec_push(&cache->scopes, *die);
}

static bool is_c(Dwarf_Die *unit)
{
	uint64_t language = td_die_number(unit, DW_AT_language);
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

// Gives TD_NONE for an entry at the top of its unit.
static struct td_error *find_scope(struct td_die_names *cache, Dwarf_Die *die, uint32_t *ret)
{
	Dwarf_Die unit;
	if (!dwarf_diecu(die, &unit, NULL, NULL))
		return td_dwarf_error();
	// A unit's own key in the map says that it is indexed.
	if (!is_c(&unit) && td_map_get(&cache->scope_by_entry, key_of(&unit)) == TD_NONE) {
		TD_TRY(td_die_walk(&unit, &(struct td_die_visitor){ index_entry, cache }));
		TD_TRY(td_map_put(&cache->scope_by_entry, key_of(&unit), 0));
	}
	uint32_t scope = td_map_get(&cache->scope_by_entry, key_of(die));
	*ret = scope < cache->scopes.count ? scope : TD_NONE;
	return NULL;
}

// Moves `die` to its declaration, unless a mangled name comes first. Gives NULL without a name.
static const char *follow_to_name(Dwarf_Die *die, bool *ret_is_mangled)
{
	const char *name = NULL;
	for (int i = 0; i < MAX_LINKS; i++) {
		const char *mangled = mangled_name(die);
		*ret_is_mangled = mangled;
		if (mangled)
			return mangled;
		name = name ?: td_die_string(die, DW_AT_name);
		Dwarf_Die next;
		if (!td_die_follow(die, DW_AT_abstract_origin, &next) &&
		    !td_die_follow(die, DW_AT_specification, &next))
			break;
		*die = next;
	}
	if (name || dwarf_tag(die) == DW_TAG_subprogram ||
	    dwarf_tag(die) == DW_TAG_inlined_subroutine)
		return name;
	return dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : UNNAMED_TYPE;
}

// GCC gives no mangled name to a function with internal linkage, so its scopes are spelled out.
static struct td_error *make_name(struct td_die_names *cache, Dwarf_Die die, char **ret)
{
	TD_AUTO_FREE char *name = NULL;
	for (int i = 0; i < MAX_SCOPES; i++) {
		bool is_mangled;
		const char *found = follow_to_name(&die, &is_mangled);
		if (!found)
			break;
		if (name && td_starts_with(name, "operator()") &&
		    td_text_equal(found, UNNAMED_TYPE))
			found = "{lambda}";
		TD_AUTO_FREE char *part = NULL;
		TD_TRY_ALLOC(part, is_mangled ? td_symbol_demangle(found) : strdup(found));
		TD_AUTO_FREE char *inner = TD_TAKE(name);
		TD_TRY_ALLOC(name, inner ? td_format("%s::%s", part, inner) : TD_TAKE(part));

		uint32_t scope = TD_NONE;
		if (!is_mangled)
			TD_TRY(find_scope(cache, &die, &scope));
		if (scope == TD_NONE)
			break;
		die = cache->scopes.items[scope];
	}
	*ret = TD_TAKE(name);
	return NULL;
}

struct td_error *td_die_names_get(struct td_die_names *cache, Dwarf_Die *function, const char **ret)
{
	uint32_t index = td_map_get(&cache->name_by_entry, key_of(function));
	if (index == TD_NONE) {
		index = (uint32_t)cache->names.count;
		TD_TRY(td_vec_push(&cache->names, NULL));
		TD_TRY(make_name(cache, *function, td_vec_last(&cache->names)));
		TD_TRY(td_map_put(&cache->name_by_entry, key_of(function), index));
	}
	*ret = cache->names.items[index];
	return NULL;
}

void td_die_names_trim(struct td_die_names *cache)
{
	if (cache->names.count + cache->scopes.count > MAX_CACHED_ENTRIES)
		td_die_names_deinit(cache);
}

void td_die_names_deinit(struct td_die_names *cache)
{
	td_vec_each (name, &cache->names)
		free(*name);
	td_vec_free(&cache->names);
	td_vec_free(&cache->scopes);
	td_map_free(&cache->name_by_entry);
	td_map_free(&cache->scope_by_entry);
	*cache = (struct td_die_names){ 0 };
}
