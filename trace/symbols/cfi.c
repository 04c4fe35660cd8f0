#include "trace/symbols/cfi.h"

static bool read_base(const Dwarf_Op *op, uint8_t *ret_base, int64_t *ret_offset)
{
	bool is_extended = op->atom == DW_OP_bregx;
	uint64_t base = is_extended ? op->number : (uint64_t)op->atom - DW_OP_breg0;
	*ret_base = (uint8_t)base;
	*ret_offset = (int64_t)(is_extended ? op->number2 : op->number);
	return base < TD_DWARF_RIP;
}

// A linker's rule for all stubs of a PLT: 8 more from some byte of each on.
static bool is_plt_rule(const Dwarf_Op *ops, size_t count)
{
	return count == 9 && ops[1].atom == DW_OP_breg16 && ops[5].atom == DW_OP_ge;
}

static bool read_cfa(Dwarf_Frame *frame, uint64_t address, struct td_frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(frame, &ops, &count) || !count ||
	    !read_base(ops, &rule->base, &rule->offset))
		return false;
	if (is_plt_rule(ops, count)) {
		rule->offset = (int64_t)((uint64_t)rule->offset +
					 ((int)(address % 16) >= ops[4].atom - DW_OP_lit0 ? 8 : 0));
		return true;
	}
	rule->is_indirect = count > 1 && ops[1].atom == DW_OP_deref;
	bool adds = rule->is_indirect && count > 2 && ops[2].atom == DW_OP_plus_uconst;
	rule->addend = adds ? (int64_t)ops[2].number : 0;
	return count == (size_t)1 + rule->is_indirect + adds;
}

static struct td_saved_register read_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	struct td_saved_register saved = { TD_SAVED_UNCHANGED };
	if (dwarf_frame_register(frame, number, room, &ops, &count) || !count || count > 2)
		return saved;
	const Dwarf_Op *last = &ops[count - 1];
	if (last->atom == DW_OP_call_frame_cfa || last->atom == DW_OP_plus_uconst)
		saved = (struct td_saved_register){ TD_SAVED_AT_CFA,
						    .offset =
							    count > 1 ? (int64_t)last->number : 0 };
	else if (last->atom == DW_OP_regx && last->number < TD_DWARF_RIP)
		saved = (struct td_saved_register){ TD_SAVED_IN_BASE, (uint8_t)last->number };
	else if (read_base(last, &saved.base, &saved.offset))
		saved.kind = TD_SAVED_AT_BASE;
	return saved;
}

static bool read_rule(Dwarf_CFI *table, uint64_t address, struct td_frame_rule *ret)
{
	TD_AUTO_FREE Dwarf_Frame *frame = NULL;
	if (!table || dwarf_cfi_addrframe(table, address, &frame) || !read_cfa(frame, address, ret))
		return false;
	for (int i = 0; i < TD_DWARF_REGISTERS; i++)
		ret->saved[i] = read_saved(frame, i);
	return true;
}

static void open_debug_frame(struct td_cfi *cfi)
{
	struct td_elf *file = cfi->debug ?: cfi->elf;
	if (!file->has_debug_info)
		return;
	// Damaged DWARF has no rules.
	TD_CLEANUP(td_error_freep) struct td_error *err = td_dwarf_open(&cfi->dwarf, file);
	cfi->debug_frame = err ? NULL : dwarf_getcfi(cfi->dwarf.handle);
}

bool td_cfi_find(struct td_cfi *cfi, uint64_t address, struct td_frame_rule *ret)
{
	if (!cfi->has_tried_eh_frame)
		cfi->eh_frame = dwarf_getcfi_elf(cfi->elf->handle);
	cfi->has_tried_eh_frame = true;
	if (read_rule(cfi->eh_frame, address, ret))
		return true;
	if (!cfi->has_tried_debug_frame)
		open_debug_frame(cfi);
	cfi->has_tried_debug_frame = true;
	return read_rule(cfi->debug_frame, address, ret);
}

void td_cfi_deinit(struct td_cfi *cfi)
{
	dwarf_cfi_end(cfi->eh_frame);
	td_dwarf_close(&cfi->dwarf);
}
