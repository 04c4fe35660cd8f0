#include "trace/symbols/die.h"

#include "base/map.h"

struct td_error *td_dwarf_error(void)
{
	return td_error_new(TD_INVALID, "the DWARF cannot be read: %s", dwarf_errmsg(-1));
}

const char *td_die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	return dwarf_formstring(dwarf_attr(die, attribute, &found));
}

uint64_t td_die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, attribute, &found), &value) == 0 ? value : 0;
}

bool td_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret)
{
	Dwarf_Attribute found;
	if (!dwarf_attr(die, attribute, &found))
		return false;
	// libdw 0.188 looks for these in the wrong file. GNU's form is the same but for its number.
	if (found.form == DW_FORM_ref_sup4 || found.form == DW_FORM_ref_sup8) {
		uint8_t offset_size = 0;
		dwarf_cu_info(found.cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
		if (offset_size != (found.form == DW_FORM_ref_sup4 ? 4 : 8))
			return false;
		found.form = DW_FORM_GNU_ref_alt;
	}
	return dwarf_formref_die(&found, ret);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by TD_DIE_MAX_DEPTH
static struct td_error *walk_children(Dwarf_Die *parent, uint32_t parent_scope, unsigned depth,
				      const struct td_die_visitor *visitor)
{
	if (depth > TD_DIE_MAX_DEPTH)
		return td_error_new(TD_INVALID, "the DWARF is nested more than %d deep",
				    TD_DIE_MAX_DEPTH);
	Dwarf_Die die;
	int status = dwarf_child(parent, &die);
	for (; status == 0; status = dwarf_siblingof(&die, &die)) {
		uint32_t scope = parent_scope;
		TD_TRY(visitor->entry(visitor->context, &die, &scope));
		if (dwarf_haschildren(&die) > 0)
			TD_TRY(walk_children(&die, scope, depth + 1, visitor));
	}
	return status < 0 ? td_dwarf_error() : NULL;
}

struct td_error *td_die_walk(Dwarf_Die *unit, const struct td_die_visitor *visitor)
{
	return walk_children(unit, TD_NONE, 0, visitor);
}
