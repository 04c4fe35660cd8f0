#include "trace/kernel/layers/go/program.h"

#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "trace/symbols/die.h"

#define UNSET UINT64_MAX
#define DWARF_RSP 7
#define MAX_TYPEDEFS 8

static const struct fact {
	int tag;
	const char *name, *member; // a structure without a member stands for its size
	size_t offset;		   // in td_go_layout
	bool is_optional;
} facts[] = {
#define AT(field) offsetof(struct td_go_layout, field)
	{ DW_TAG_variable, "runtime.allgs", NULL, AT(allgs) },
	{ DW_TAG_variable, "runtime.firstmoduledata", NULL, AT(firstmoduledata), true },
	{ DW_TAG_variable, "runtime.gStatusStrings", NULL, AT(status_names) },
	{ DW_TAG_variable, "runtime.waitReasonStrings", NULL, AT(wait_reason_names) },
	{ DW_TAG_constant, "runtime._Gdead", NULL, AT(dead) },
	{ DW_TAG_constant, "runtime._Grunning", NULL, AT(running) },
	{ DW_TAG_constant, "runtime._Gwaiting", NULL, AT(waiting) },
	{ DW_TAG_constant, "runtime._Gscan", NULL, AT(scan) },
	{ DW_TAG_constant, "runtime._Gdeadextra", NULL, AT(dead_extra), true },
	{ DW_TAG_constant, "runtime._Gleaked", NULL, AT(leaked), true },
	{ DW_TAG_structure_type, "runtime.g", "stack", AT(g_stack) },
	{ DW_TAG_structure_type, "runtime.g", "m", AT(g_m) },
	{ DW_TAG_structure_type, "runtime.g", "sched", AT(g_sched) },
	{ DW_TAG_structure_type, "runtime.g", "syscallsp", AT(g_syscallsp) },
	{ DW_TAG_structure_type, "runtime.g", "syscallpc", AT(g_syscallpc) },
	{ DW_TAG_structure_type, "runtime.g", "atomicstatus", AT(g_status) },
	{ DW_TAG_structure_type, "runtime.g", "goid", AT(g_id) },
	{ DW_TAG_structure_type, "runtime.g", "waitreason", AT(g_wait_reason) },
	{ DW_TAG_structure_type, "runtime.g", "gopc", AT(g_gopc) },
	{ DW_TAG_structure_type, "runtime.g", "startpc", AT(g_startpc) },
	{ DW_TAG_structure_type, "runtime.m", "g0", AT(m_g0) },
	{ DW_TAG_structure_type, "runtime.m", "gsignal", AT(m_gsignal) },
	{ DW_TAG_structure_type, "runtime.m", "procid", AT(m_procid) },
	{ DW_TAG_structure_type, "runtime.m", "vdsoSP", AT(m_vdso_sp) },
	{ DW_TAG_structure_type, "runtime.m", "vdsoPC", AT(m_vdso_pc) },
	{ DW_TAG_structure_type, "runtime.gobuf", "sp", AT(gobuf_sp) },
	{ DW_TAG_structure_type, "runtime.gobuf", "pc", AT(gobuf_pc) },
	{ DW_TAG_structure_type, "runtime.stack", "lo", AT(stack_lo) },
	{ DW_TAG_structure_type, "runtime.stack", "hi", AT(stack_hi) },
	{ DW_TAG_structure_type, "runtime.moduledata", "etext", AT(moduledata_etext), true },
	{ DW_TAG_structure_type, "string", "str", AT(string_data) },
	{ DW_TAG_structure_type, "string", "len", AT(string_length) },
	{ DW_TAG_structure_type, "string", NULL, AT(string_size) },
	{ DW_TAG_structure_type, "[]*runtime.g", "array", AT(slice_data) },
	{ DW_TAG_structure_type, "[]*runtime.g", "len", AT(slice_length) },
#undef AT
};

static uint64_t *slot_of(struct td_go_layout *layout, const struct fact *fact)
{
	return (uint64_t *)((char *)layout + fact->offset);
}

static void read_variable(Dwarf_Die *die, struct td_go_variable *ret)
{
	Dwarf_Attribute location;
	Dwarf_Block block;
	// dwarf_getlocation() refuses the form that Go uses.
	if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &location), &block) != 0 ||
	    block.length != 1 + sizeof(ret->address) || block.data[0] != DW_OP_addr)
		return;
	*ret = (struct td_go_variable){ 0 };
	memcpy(&ret->address, block.data + 1, sizeof(ret->address));
	Dwarf_Die type = *die;
	for (int i = 0; i < MAX_TYPEDEFS && !ret->size && td_die_follow(&type, DW_AT_type, &type);
	     i++)
		ret->size = td_die_number(&type, DW_AT_byte_size);
}

static uint64_t member_offset(Dwarf_Die *structure, const char *name)
{
	Dwarf_Die member;
	for (int end = dwarf_child(structure, &member); !end;
	     end = dwarf_siblingof(&member, &member))
		if (td_text_equal(td_die_string(&member, DW_AT_name), name))
			return td_die_number(&member, DW_AT_data_member_location);
	return UNSET;
}

static void take_facts(struct td_go_layout *layout, Dwarf_Die *die, int tag)
{
	const char *name = td_die_string(die, DW_AT_name);
	for (const struct fact *fact = facts; fact < facts + TD_COUNT(facts); fact++) {
		if (fact->tag != tag || !td_text_equal(fact->name, name))
			continue;
		uint64_t *slot = slot_of(layout, fact);
		if (tag == DW_TAG_variable)
			read_variable(die, (struct td_go_variable *)slot);
		else if (tag == DW_TAG_constant)
			*slot = td_die_number(die, DW_AT_const_value);
		else if (fact->member)
			*slot = member_offset(die, fact->member);
		else
			*slot = td_die_number(die, DW_AT_byte_size);
	}
}

// Names are taken from here because the symbol table's have suffixes that Go's tracebacks lack.
static struct td_error *take_function(struct td_go_program *program, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	if (dwarf_ranges(die, 0, &base, &start, &end) <= 0)
		return NULL;
	Dwarf_Die named = *die;
	td_die_follow(die, DW_AT_abstract_origin, &named);
	const char *name = td_die_string(&named, DW_AT_name);
	struct td_interval interval = { start, end };
	if (!name)
		return NULL;
	TD_TRY(td_names_intern(&program->names, name, &interval.value));
	return td_vec_push(&program->functions, interval);
}

static struct td_error *read_unit(struct td_go_program *program, Dwarf_Die *unit)
{
	Dwarf_Die die;
	int status = dwarf_child(unit, &die);
	for (; status == 0; status = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram)
			TD_TRY(take_function(program, &die));
		else
			take_facts(&program->layout, &die, tag);
	}
	return status < 0 ? td_dwarf_error() : NULL;
}

static struct td_error *check_facts(struct td_go_layout *layout)
{
	for (const struct fact *fact = facts; fact < facts + TD_COUNT(facts); fact++)
		if (*slot_of(layout, fact) == UNSET && !fact->is_optional)
			return td_error_new(
				TD_INVALID,
				"its DWARF lacks %s%s%s, so this version of Go cannot be read",
				fact->name, fact->member ? "." : "", fact->member ?: "");
	return NULL;
}

struct td_error *td_go_program_init(struct td_go_program *program, struct td_elf *debug)
{
	*program = (struct td_go_program){ debug };
	if (!debug->is_x86 || debug->is_32_bit)
		return td_error_new(TD_INVALID, "only x86-64 programs are read");
	for (size_t i = 0; i < TD_COUNT(facts); i++)
		*slot_of(&program->layout, &facts[i]) = UNSET;
	TD_TRY(td_dwarf_open(&program->dwarf, debug));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;
	while (!(status = dwarf_get_units(program->dwarf.handle, unit, &unit, NULL, &type, &die,
					  NULL)))
		if (type == DW_UT_compile && td_die_number(&die, DW_AT_language) == DW_LANG_Go)
			TD_TRY(read_unit(program, &die));
	if (status < 0)
		return td_dwarf_error();
	TD_TRY(check_facts(&program->layout));
	return td_intervals_flatten(&program->functions);
}

void td_go_program_deinit(struct td_go_program *program)
{
	td_dwarf_close(&program->dwarf);
	td_vec_free(&program->functions);
	td_names_deinit(&program->names);
	*program = (struct td_go_program){ 0 };
}

const char *td_go_function(const struct td_go_program *program, uint64_t address,
			   uint64_t *ret_entry)
{
	const struct td_interval *interval = td_intervals_find(&program->functions, address);
	if (!interval)
		return NULL;
	*ret_entry = interval->start;
	return program->names.list.items[interval->value];
}

// Go's .debug_frame says no more than this: the return address is always just below the CFA.
uint64_t td_go_frame_size(const struct td_go_program *program, uint64_t address)
{
	TD_AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *op;
	size_t count;
	if (dwarf_cfi_addrframe(dwarf_getcfi(program->dwarf.handle), address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &op, &count) != 0 || count != 1 || op->atom != DW_OP_bregx ||
	    op->number != DWARF_RSP)
		return 0;
	return op->number2;
}
