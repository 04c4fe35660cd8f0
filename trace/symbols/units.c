#include "trace/symbols/units.h"

struct td_error *td_units_open(struct td_units *units, struct td_elf *elf,
			       struct td_supplements *supplements)
{
	units->supplements = supplements;
	TD_TRY(td_dwarf_open(&units->own, elf));
	struct td_supplement_id id;
	const char *path = supplements ? td_supplement_link(elf, &id) : NULL;
	if (!path)
		return NULL;
	struct td_elf *shared;
	TD_TRY(td_supplements_find(supplements, id.hex, &shared));
	if (!shared)
		return td_supplements_miss(supplements, id.hex, path);
	TD_TRY(td_dwarf_open(&units->shared, shared));
	dwarf_setalt(units->own.handle, units->shared.handle);
	return NULL;
}

void td_units_close(struct td_units *units)
{
	td_dwarf_close(&units->own);
	td_dwarf_close(&units->shared);
}

struct td_error *td_units_visit(const struct td_units *units, const struct td_unit_visitor *visitor)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;
	while ((status = dwarf_get_units(units->own.handle, unit, &unit, NULL, &type, &die,
					 NULL)) == 0) {
		if (!type)
			return td_error_new(TD_INVALID,
					    "a DWARF unit is damaged, or newer than version 5");
		// In version 4, libdw takes a skeleton that has children for a split unit.
		if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
			continue;
		// An entry that cannot be read would seem to have no attributes, and so no code.
		if (dwarf_tag(&die) == DW_TAG_invalid)
			return td_dwarf_error();
		if (dwarf_hasattr(&die, DW_AT_stmt_list))
			TD_TRY(visitor->unit(visitor->context, &die));
	}
	return status < 0 ? td_dwarf_error() : NULL;
}

struct td_error *td_units_open_table(const struct td_units *units, Dwarf_Die *unit,
				     struct td_line_table **ret)
{
	bool is_shared = dwarf_cu_getdwarf(unit->cu) == units->shared.handle;
	const struct td_bytes *all = is_shared ? units->shared.sections : units->own.sections;
	const struct td_line_sections sections = { all[TD_DEBUG_LINE], all[TD_DEBUG_LINE_STR],
						   all[TD_DEBUG_STR] };
	return td_line_table_open(&sections, td_die_number(unit, DW_AT_stmt_list),
				  td_die_string(unit, DW_AT_comp_dir), ret);
}

// A file that is damaged is as good as none: the module's own DWARF still gives the lines.
static struct td_error *try_split(const struct td_units *units, struct td_elf *file,
				  Dwarf_Die *unit, struct td_split_unit *split)
{
	TD_CLEANUP(td_error_freep)
	struct td_error *err = file ? td_split_open(split, file, &units->own, unit) : NULL;
	if (!err)
		return NULL;
	td_split_close(split);
	return err->code == TD_NOT_FOUND || err->code == TD_INVALID ? NULL : TD_TAKE(err);
}

static struct td_error *note_skeleton(void *ids, Dwarf_Die *unit)
{
	return td_split_id(unit) ? td_map_put(ids, td_split_id(unit), 0) : NULL;
}

// The package of all the module's units would do as well.
static struct td_error *miss_split(struct td_units *units, const char *id, const char *name)
{
	if (!units->has_missed_split) {
		TD_CLEANUP(td_map_free) struct td_map ids = { 0 };
		TD_TRY(td_units_visit(units, &(struct td_unit_visitor){ note_skeleton, &ids }));
		TD_TRY(td_supplements_miss(units->supplements, td_supplement_of_units(&ids).hex,
					   name));
	}
	units->has_missed_split = true;
	return td_supplements_miss(units->supplements, id, name);
}

struct td_error *td_units_open_split(struct td_units *units, Dwarf_Die *unit,
				     struct td_split_unit *split)
{
	struct td_supplements *supplements = units->supplements;
	const char *name = td_skeleton_file(unit);
	if (!name || !td_split_id(unit) || !supplements)
		return NULL;
	struct td_supplement_id id = td_supplement_of_unit(td_split_id(unit));
	struct td_elf *file;
	TD_TRY(td_supplements_find(supplements, id.hex, &file));
	TD_TRY(try_split(units, file, unit, split));
	for (size_t i = 0; i < supplements->packages.count && !split->die.cu; i++) {
		TD_TRY(td_supplements_open(supplements, supplements->packages.items[i], &file));
		TD_TRY(try_split(units, file, unit, split));
	}
	// With clang's -fsplit-dwarf-inlining, the skeleton has the inlined calls too.
	return split->die.cu || dwarf_haschildren(unit) ? NULL : miss_split(units, id.hex, name);
}
