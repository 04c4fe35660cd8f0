#include "trace/replay/values/fault.h"

#include <Zydis/Zydis.h>

static bool read_register(const struct td_machine_frame *frame, ZydisRegister name, uint64_t *ret)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };
	*ret = 0;
	if (ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_GPR64)
		return name == ZYDIS_REGISTER_NONE;
	unsigned number = dwarf_numbers[name - ZYDIS_REGISTER_RAX];
	*ret = frame->registers[number];
	return frame->known >> number & 1;
}

static bool is_canonical(uint64_t address)
{
	return address == (uint64_t)((int64_t)(address << 16) >> 16);
}

static bool find_wild_operand(const struct td_kept_memory *memory,
			      const struct td_machine_frame *frame,
			      const ZydisDecodedOperand *operand, bool is_target, uint64_t *ret)
{
	uint64_t index;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return is_target && read_register(frame, operand->reg.value, ret) &&
		       !is_canonical(*ret);
	const ZydisDecodedOperandMem *place = &operand->mem;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || place->type != ZYDIS_MEMOP_TYPE_MEM ||
	    place->segment == ZYDIS_REGISTER_FS || place->segment == ZYDIS_REGISTER_GS ||
	    !read_register(frame, place->base, ret) || !read_register(frame, place->index, &index))
		return false;
	*ret += index * place->scale + (uint64_t)place->disp.value;
	return !is_canonical(*ret) ||
	       (is_target && td_kept_read(memory, *ret, ret, sizeof(*ret)) && !is_canonical(*ret));
}

// The processor does not name an address that no page can have, such as 0x7878787878787878. The
// instruction and its registers do.
static bool find_wild_address(const struct td_kept_memory *memory,
			      const struct td_machine_frame *frame, uint64_t *ret)
{
	uint64_t address = frame->registers[TD_DWARF_RIP];
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size =
		td_region_read(td_kept_region(memory, address), address, bytes, sizeof(bytes));
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
		return false;
	bool branches = instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR;
	size_t found = 0;
	for (size_t i = 0; i < instruction.operand_count; i++) {
		uint64_t wild;
		bool is_target = branches && (!i || instruction.mnemonic == ZYDIS_MNEMONIC_RET);
		if (find_wild_operand(memory, frame, &operands[i], is_target, &wild) && !found++)
			*ret = wild;
	}
	return found == 1;
}

bool td_fault_address(const struct td_kept_memory *memory, const siginfo_t *signal,
		      const struct td_machine_frame *frame, uint64_t *ret)
{
	if ((signal->si_signo != SIGSEGV && signal->si_signo != SIGBUS) || signal->si_code <= 0)
		return false;
	*ret = (uintptr_t)signal->si_addr;
	return signal->si_code != SI_KERNEL || find_wild_address(memory, frame, ret);
}

bool td_fatal_address(const struct td_kept_memory *memory, uint64_t *ret)
{
	struct td_machine_frame frame = td_machine_frame_of(memory->core.threads.items);
	return td_fault_address(memory, &memory->core.signal, &frame, ret);
}
