#include "trace/replay/values/scopes.h"

#include "trace/index/positions.h"
#include "trace/symbols/die.h"
#include "trace/symbols/units.h"

struct unit {
	Dwarf_Die die; // that has the lines
	struct td_split_unit split;
	TD_VEC(Dwarf_Die) functions; // that have code
};

struct td_debug_module {
	uint32_t number;
	Dwarf_CFI *unwind_table; // of .eh_frame, or NULL
	struct td_units units;
	bool has_units;
	TD_VEC(struct unit *) opened;
};

static void module_free(struct td_debug_module *module)
{
	td_vec_each (unit, &module->opened) {
		td_split_close(&(*unit)->split);
		td_vec_free(&(*unit)->functions);
		free(*unit);
	}
	td_vec_free(&module->opened);
	td_units_close(&module->units);
	if (module->unwind_table)
		dwarf_cfi_end(module->unwind_table);
	free(module);
}

void td_debug_info_deinit(struct td_debug_info *info)
{
	td_die_names_deinit(&info->names);
	td_vec_each (module, &info->modules)
		module_free(*module);
	td_vec_free(&info->modules);
}

static struct td_error *forgive_damage(struct td_error *err)
{
	if (!err || err->code != TD_INVALID)
		return err;
	td_error_free(err);
	return NULL;
}

static struct td_error *get_module(struct td_debug_info *info, uint32_t number,
				   struct td_debug_module **ret)
{
	td_vec_each (module, &info->modules) {
		*ret = *module;
		if ((*module)->number == number)
			return NULL;
	}
	TD_TRY(td_vec_reserve(&info->modules, 1));
	TD_TRY_ALLOC(*ret, calloc(1, sizeof(**ret)));
	info->modules.items[info->modules.count++] = *ret;
	(*ret)->number = number;
	const struct td_elf *elf = info->trace->source.code.modules.items[number].elf;
	(*ret)->unwind_table = elf ? dwarf_getcfi_elf(elf->handle) : NULL;
	return NULL;
}

// Only when it is needed: a system library's takes long to unpack.
static struct td_error *open_units(struct td_debug_info *info, struct td_debug_module *module)
{
	const struct td_codemap *code = &info->trace->source.code;
	struct td_elf *elf = td_dwarf_of(&code->modules.items[module->number]);
	if (module->units.own.has_locations || !elf || !elf->has_debug_info)
		return NULL;
	module->units.own.has_locations = true;
	struct td_error *err = td_units_open(&module->units, elf, code->supplements);
	module->has_units = !err;
	return forgive_damage(err);
}

struct td_error *td_debug_unwind_rules(struct td_debug_info *info, uint32_t number,
				       uint64_t address, Dwarf_Frame **ret)
{
	struct td_debug_module *module;
	TD_TRY(get_module(info, number, &module));
	if (!dwarf_cfi_addrframe(module->unwind_table, address, ret))
		return NULL;
	TD_TRY(open_units(info, module));
	if (!module->has_units ||
	    dwarf_cfi_addrframe(dwarf_getcfi(module->units.own.handle), address, ret))
		*ret = NULL;
	return NULL;
}

struct search {
	struct td_debug_module *module;
	uint64_t address;
	struct unit *unit;
	struct td_intervals ranges; // of the entry that was looked at last
	struct td_scopes *scopes;
};

static void search_deinit(struct search *search)
{
	td_vec_free(&search->ranges);
}

// A linker leaves the entries of the functions that it dropped at 0.
static struct td_error *holds(struct search *search, Dwarf_Die *die, bool *ret)
{
	const struct td_split_unit *split = &search->unit->split;
	search->ranges.count = 0;
	Dwarf_Addr base, start, end;
	if (die->cu == split->die.cu)
		TD_TRY(td_split_ranges(split, die, &search->ranges));
	else
		for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
			TD_TRY(td_vec_push(&search->ranges, (struct td_interval){ start, end }));
	*ret = false;
	td_vec_each (range, &search->ranges)
		*ret |= range->start > 1 && range->start <= search->address &&
			search->address < range->end;
	return NULL;
}

static struct td_error *note_function(void *context, Dwarf_Die *die, uint32_t *scope)
{
	(void)scope;
	struct unit *unit = context;
	if (dwarf_tag(die) != DW_TAG_subprogram ||
	    !(dwarf_hasattr(die, DW_AT_high_pc) || dwarf_hasattr(die, DW_AT_ranges)))
		return NULL;
	return td_vec_push(&unit->functions, *die);
}

static struct td_error *get_unit(struct td_debug_module *module, Dwarf_Die *die, struct unit **ret)
{
	td_vec_each (unit, &module->opened) {
		*ret = *unit;
		if ((*unit)->die.cu == die->cu)
			return NULL;
	}
	TD_TRY(td_vec_reserve(&module->opened, 1));
	TD_TRY_ALLOC(*ret, calloc(1, sizeof(**ret)));
	struct unit *unit = module->opened.items[module->opened.count++] = *ret;
	unit->die = *die;
	TD_TRY(td_units_open_split(&module->units, die, &unit->split));
	return td_die_walk(unit->split.die.cu ? &unit->split.die : die,
			   &(struct td_die_visitor){ note_function, unit });
}

// It ends at the row that says so, or else at the function's second.
static bool is_in_prologue(Dwarf_Die *unit, struct td_interval function, uint64_t address)
{
	Dwarf_Lines *lines;
	size_t count, rows = 0;
	if (dwarf_getsrclines(unit, &lines, &count))
		return true;
	uint64_t end = function.end;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr at = 0;
		bool ends_sequence = true, ends_prologue = false;
		dwarf_lineaddr(line, &at);
		dwarf_lineendsequence(line, &ends_sequence);
		dwarf_lineprologueend(line, &ends_prologue);
		if (ends_sequence || at < function.start || at >= function.end)
			continue;
		if (ends_prologue || ++rows == 2)
			end = at;
		if (ends_prologue)
			break;
	}
	return function.start <= address && address < end;
}

static bool returns_to(Dwarf_Die *call, unsigned name, uint64_t address)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr found;
	return !dwarf_formaddr(dwarf_attr(call, name, &attribute), &found) && found == address;
}

static struct td_error *note_scope(void *context, Dwarf_Die *die, uint32_t *scope)
{
	(void)scope;
	struct search *search = context;
	int tag = dwarf_tag(die);
	if ((tag == DW_TAG_call_site &&
	     returns_to(die, DW_AT_call_return_pc, search->address + 1)) ||
	    (tag == DW_TAG_GNU_call_site && returns_to(die, DW_AT_low_pc, search->address + 1))) {
		search->scopes->has_call = true;
		search->scopes->call = *die;
	}
	bool is_within = false;
	if (tag == DW_TAG_inlined_subroutine)
		TD_TRY(holds(search, die, &is_within));
	return is_within ? td_vec_push(&search->scopes->functions, *die) : NULL;
}

static struct td_error *search_unit(void *context, Dwarf_Die *die)
{
	struct search *search = context;
	struct td_scopes *scopes = search->scopes;
	if (scopes->functions.count || dwarf_haspc(die, search->address) != 1)
		return NULL;
	TD_TRY(get_unit(search->module, die, &search->unit));
	td_vec_each (function, &search->unit->functions) {
		bool is_within = false;
		TD_TRY(holds(search, function, &is_within));
		if (!is_within)
			continue;
		scopes->is_in_prologue =
			is_in_prologue(die, search->ranges.items[0], search->address);
		TD_TRY(td_vec_push(&scopes->functions, *function));
		return td_die_walk(function, &(struct td_die_visitor){ note_scope, search });
	}
	return NULL;
}

struct td_error *td_debug_scopes(struct td_debug_info *info, uint32_t module, uint64_t address,
				 struct td_scopes *scopes)
{
	TD_CLEANUP(search_deinit) struct search search = { .address = address, .scopes = scopes };
	TD_TRY(get_module(info, module, &search.module));
	TD_TRY(open_units(info, search.module));
	if (!search.module->has_units)
		return NULL;
	return forgive_damage(td_units_visit(&search.module->units,
					     &(struct td_unit_visitor){ search_unit, &search }));
}
