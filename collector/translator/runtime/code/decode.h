// Instructions, as Zydis reads them. The library is loaded here, without a dynamic linker.
#pragma once

#include <Zydis/DecoderTypes.h>

#include "collector/translator/runtime/switch.h"

enum td_instruction_flow {
	TD_FLOW_PLAIN,
	TD_FLOW_CONDITIONAL,
	TD_FLOW_JUMP,
	TD_FLOW_CALL,
	TD_FLOW_INDIRECT_JUMP,
	TD_FLOW_INDIRECT_CALL,
	TD_FLOW_RETURN,
	// To PT, the rest are far branches.
	TD_FLOW_SYSCALL,
	TD_FLOW_INTERRUPT,
	TD_FLOW_FAR,
};

struct td_guest_instruction {
	uint64_t address;
	uint64_t target; // of a direct branch, or of an operand that is relative to %rip
	const uint8_t *bytes;
	enum td_instruction_flow flow;
	bool is_relative; // it has such an operand
	bool is_odd;	  // it cannot be translated, and is stepped where it is
	// These two are known only if writes were asked for.
	bool may_write_code;
	bool may_share; // it touches memory, and not the stack or the thread's own
	// A bit for each register that it uses. Unless it is relative, only %r10 and %r11 are sure.
	unsigned registers;
	// Unless it is relative, or an indirect or far branch, this may have only the length, the
	// mnemonic, the opcode and the first immediate: see shapes.h.
	ZydisDecodedInstruction zydis;
};

static inline uint64_t td_next_address(const struct td_guest_instruction *instruction)
{
	return instruction->address + instruction->zydis.length;
}

// Returns why it cannot, or NULL.
const char *td_decoder_load(const char *path, bool has_fsgsbase);

// What Zydis would disturb: it is ordinary C, with vector registers and a stack protector.
struct td_decoder_session {
	struct td_vectors vectors;
	uint64_t fs_base;
};

void td_decoder_enter(struct td_decoder_session *session);
void td_decoder_leave(const struct td_decoder_session *session);

// Between those two, and with the lock. It borrows `bytes`.
bool td_decode_instruction(const uint8_t *bytes, size_t size, uint64_t address,
			   bool asks_for_writes, struct td_guest_instruction *ret);

// The program's instruction at `address`, at any time. Its `bytes` are not kept.
bool td_decode_at(uint64_t address, struct td_guest_instruction *ret);
