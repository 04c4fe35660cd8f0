#include "trace/symbols/units.h"

#include <gelf.h>

#include "base/text.h"

#define COMPRESSED_WITH_ZSTD 2 // ELFCOMPRESS_ZSTD, which older headers lack

TD_DEFINE_CLEANUP(Dwarf, dwarf_end)

// After dwarf_begin_elf(), which decompresses what it can. `name` is what follows ".debug_".
static struct td_error *find_debug_section(const struct td_elf *elf, const char *name,
					   struct td_bytes *ret)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		const char *found = td_elf_section_name(elf, section);
		if ((!td_starts_with(found, ".debug_") && !td_starts_with(found, ".zdebug_")) ||
		    !td_text_equal(strchr(found, '_') + 1, name))
			continue;
		GElf_Chdr compression;
		if (gelf_getchdr(section, &compression) &&
		    compression.ch_type == COMPRESSED_WITH_ZSTD)
			return td_error_new(
				TD_INVALID,
				"the DWARF is compressed with zstd, which this build "
				"cannot read; convert it with objcopy --compress-debug-sections=zlib");
		Elf_Data *data = elf_getdata(section, NULL);
		if (data && data->d_buf)
			*ret = (struct td_bytes){ data->d_buf, data->d_size };
	}
	return NULL;
}

struct td_error *td_units_visit(struct td_elf *elf, const struct td_unit_visitor *visitor)
{
	TD_CLEANUP(dwarf_endp) Dwarf *dwarf = dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL);
	struct td_line_sections sections = { 0 };
	TD_TRY(find_debug_section(elf, "info", &(struct td_bytes){ 0 }));
	TD_TRY(find_debug_section(elf, "line", &sections.line));
	TD_TRY(find_debug_section(elf, "line_str", &sections.line_str));
	TD_TRY(find_debug_section(elf, "str", &sections.str));
	if (!dwarf)
		return td_dwarf_error();

	// Asking for a skeleton's split unit would make libdw open the path that the module names.
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;
	while ((status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL)) == 0) {
		if (!type)
			return td_error_new(TD_INVALID,
					    "a DWARF unit is damaged, or newer than version 5");
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		// An entry that cannot be read would seem to have no attributes, and so no code.
		if (dwarf_tag(&die) == DW_TAG_invalid)
			return td_dwarf_error();
		if (dwarf_hasattr(&die, DW_AT_stmt_list))
			TD_TRY(visitor->unit(visitor->context, &die, &sections));
	}
	return status < 0 ? td_dwarf_error() : NULL;
}

struct td_error *td_unit_open_table(Dwarf_Die *unit, const struct td_line_sections *sections,
				    struct td_line_table **ret)
{
	return td_line_table_open(sections, td_die_number(unit, DW_AT_stmt_list),
				  td_die_string(unit, DW_AT_comp_dir), ret);
}
