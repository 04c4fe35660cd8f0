#include "collector/qemu/plugin/blocks.h"

#include <Zydis/Zydis.h>

#include "collector/qemu/plugin/flow.h"
#include "collector/qemu/plugin/maps.h"
#include "collector/qemu/plugin/process.h"

struct instruction {
	uint64_t address, next, target;
	enum td_block_exit exit;
	bool may_fault;
};

static enum td_block_exit classify(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return TD_BLOCK_FAR;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return is_direct ? TD_BLOCK_CONDITIONAL : TD_BLOCK_PLAIN;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return is_direct ? TD_BLOCK_JUMP : TD_BLOCK_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return is_direct ? TD_BLOCK_CALL : TD_BLOCK_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
		return decoded->mnemonic == ZYDIS_MNEMONIC_RET ? TD_BLOCK_RETURN : TD_BLOCK_FAR;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
	case ZYDIS_CATEGORY_INTERRUPT:
		return decoded->mnemonic == ZYDIS_MNEMONIC_BOUND ? TD_BLOCK_PLAIN : TD_BLOCK_FAR;
	case ZYDIS_CATEGORY_STRINGOP:
		return TD_BLOCK_REPEAT;
	default:
		return TD_BLOCK_PLAIN;
	}
}

// Only the common instructions that work on registers alone are known not to.
static bool may_fault(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
		if (decoded->mnemonic == ZYDIS_MNEMONIC_DIV ||
		    decoded->mnemonic == ZYDIS_MNEMONIC_IDIV ||
		    decoded->attributes & ZYDIS_ATTRIB_ACCEPTS_SEGMENT)
			return true;
		return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM && decoded->raw.modrm.mod != 3;
	default:
		return decoded->mnemonic != ZYDIS_MNEMONIC_LEA;
	}
}

// Returns false if the bytes at hand are only a part of it.
static bool decode(const struct qemu_plugin_insn *insn, struct instruction *ret)
{
	uint64_t address = qemu_plugin_insn_vaddr(insn);
	size_t size = qemu_plugin_insn_size(insn);
	ZydisDecoder decoder;
	if (td_guest.bits == 64)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	// QEMU stops reading inside an instruction that it does not know, so look past its size.
	size_t readable = TD_MAX(size, TD_PAGE_BYTES - address % TD_PAGE_BYTES);
	ZydisDecodedInstruction decoded;
	ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, NULL, td_guest_pointer(address),
							  readable, &decoded);
	*ret = (struct instruction){ address, address + size, address + size, .may_fault = true };
	if (ZYAN_FAILED(status))
		return status != ZYDIS_STATUS_NO_MORE_DATA;
	ret->next = ret->target = address + decoded.length;
	ret->exit = classify(&decoded);
	ret->may_fault = may_fault(&decoded);
	if (decoded.raw.imm[0].is_relative && ret->exit != TD_BLOCK_PLAIN)
		ret->target += (uint64_t)decoded.raw.imm[0].value.s;
	if (td_guest.bits == 32)
		ret->target &= UINT32_MAX;
	return true;
}

static uint64_t position_of(const struct instruction *insn)
{
	switch (insn->exit) {
	case TD_BLOCK_PLAIN:
	case TD_BLOCK_REPEAT:
		return td_position(TD_RING_ENDING_BEFORE, (unsigned)(insn->next - insn->address),
				   insn->next);
	case TD_BLOCK_JUMP:
	case TD_BLOCK_CALL:
		return td_position(TD_RING_ENDING_BEFORE, 0, td_position_address(insn->target));
	case TD_BLOCK_FAR:
		return td_position(TD_RING_ENDING_FAR, 0, 0);
	default:
		return td_position(TD_RING_ENDING_BRANCH, 0, 0);
	}
}

// A thread's position is the next instruction that may fault, or else the block's last. So it
// takes a callback only after each that may.
static uint64_t add_position_callbacks(struct qemu_plugin_tb *tb, size_t last, uint64_t position)
{
	for (size_t i = last; i > 0; i--) {
		struct instruction before;
		decode(qemu_plugin_tb_get_insn(tb, i - 1), &before);
		if (!before.may_fault)
			continue;
		// NOLINTNEXTLINE(performance-no-int-to-ptr)
		void *data = (void *)position;
		qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_tb_get_insn(tb, i),
						       td_flow_advance, TD_QEMU_NO_REGISTERS, data);
		position = position_of(&before);
	}
	return position;
}

void td_blocks_translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	(void)id;
	const struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
	uint64_t start = qemu_plugin_insn_vaddr(first);
	if (start >> TD_ADDRESS_BITS) // the vsyscall page, which has no code
		return;
	if (!td_guest.base)
		td_guest.base = (uintptr_t)qemu_plugin_insn_haddr(first) - start;

	// QEMU 7.2 lists an instruction that crosses a page, cut short, in the block before its
	// own.
	size_t index = qemu_plugin_tb_n_insns(tb) - 1;
	struct instruction last;
	if (!decode(qemu_plugin_tb_get_insn(tb, index), &last) && index)
		decode(qemu_plugin_tb_get_insn(tb, --index), &last);
	td_maps_cover(start);
	td_maps_cover(last.next - 1);

	struct td_guest_block *block = malloc(sizeof(*block));
	if (!block)
		abort(); // as QEMU does
	*block = (struct td_guest_block){
		.start = start,
		.first_position = add_position_callbacks(tb, index, position_of(&last)),
		.last_position = position_of(&last),
		.last = last.address,
		.next = last.next,
		.target = last.target,
		.exit = last.exit,
	};
	qemu_plugin_register_vcpu_tb_exec_cb(tb, td_flow_enter, TD_QEMU_NO_REGISTERS, block);
}
