#include "collector/translator/runtime/code/sequences.h"

#include "collector/translator/runtime/code/transfer.h"

#define MAX_SEQUENCES 4096
#define MAX_LEAD_BYTES 64
#define MAX_SEQUENCE_BYTES 4096

static struct td_sequence sequences[MAX_SEQUENCES];
static _Atomic size_t count;
static uint64_t lowest = UINT64_MAX, highest;

const struct td_sequence *td_sequence_at(uint64_t address)
{
	for (size_t i = address >= lowest && address < highest ? count : 0; i--;)
		if (address >= sequences[i].start && address < sequences[i].end)
			return &sequences[i];
	return NULL;
}

static uint64_t loaded_address(const struct td_guest_instruction *instruction)
{
	const ZydisDecodedInstruction *zydis = &instruction->zydis;
	if (zydis->mnemonic == ZYDIS_MNEMONIC_LEA)
		return instruction->target;
	// Without PIC. A program lies above the first megabytes, and a descriptor near its code.
	uint64_t value = zydis->raw.imm[0].value.u;
	return zydis->mnemonic == ZYDIS_MNEMONIC_MOV && zydis->raw.imm[0].size == 32 &&
			       instruction->address < TD_HOT_START &&
			       value > instruction->address && value < 2 * instruction->address ?
		       value :
		       0;
}

void td_sequences_notice(const struct td_guest_instruction *instruction)
{
	uint64_t address = loaded_address(instruction);
	struct rseq_cs found;
	if (!address || address % sizeof(found) || !td_peek(&found, address, sizeof(found)) ||
	    found.version || found.start_ip - td_next_address(instruction) > MAX_LEAD_BYTES ||
	    found.post_commit_offset - 1 >= MAX_SEQUENCE_BYTES || count == MAX_SEQUENCES ||
	    td_sequence_at(found.start_ip))
		return;
	struct td_sequence *added = &sequences[count];
	*added = (struct td_sequence){ found.start_ip, found.start_ip + found.post_commit_offset,
				       found.abort_ip };
	if (!td_peek(&added->signature, found.abort_ip - 4, 4))
		return;
	lowest = TD_MIN(lowest, added->start);
	highest = TD_MAX(highest, added->end);
	count++;
}

struct rseq_cs *td_sequence_begin(const struct td_sequence *sequence, uint64_t start)
{
	struct td_arena *hot = &td_cache.hot;
	td_cache.data.at =
		td_pointer(td_round_up((uintptr_t)td_cache.data.at, sizeof(struct rseq_cs)));
	struct rseq_cs *descriptor = td_cache_allocate(sizeof(*descriptor));
	td_emit_number(&td_cache.cold, sequence->signature, 4);
	const struct td_link *abort = td_link_new((struct td_link){ .kind = TD_LINK_ABORT,
								    .source = start,
								    .target = sequence->abort,
								    .loaded = TD_LOADED_BOTH });
	descriptor->abort_ip = abort->trampoline;

	td_emit_swap(hot, 0, TD_LOADED_BOTH);
	td_emit_store(hot, TD_RCX, TD_AT_SPILL);
	td_emit_store_byte(hot, TD_AT_BORROWED, TD_RCX);
	if (start != sequence->start) {
		// If the thread was interrupted between two fragments, the kernel has cleared it.
		td_emit_load(hot, TD_RCX, TD_AT_RSEQ);
		td_emit(hot,
			"\x48\x8b\x49\x08\xe3\x02\xeb\x05"); // mov 8(%rcx), %rcx; unless 0, skip:
		td_emit_jump(hot, abort->trampoline);
	}
	td_emit_load(hot, TD_RCX, TD_AT_RSEQ);
	td_emit(hot, "\x48\xc7\x41\x08"); // movq $descriptor, 8(%rcx)
	td_emit_number(hot, (uintptr_t)descriptor, 4);
	descriptor->start_ip = td_here(hot);
	td_emit_load(hot, TD_RCX, TD_AT_SPILL);
	td_emit_store_byte(hot, TD_AT_BORROWED, TD_NO_REGISTER);
	return descriptor;
}
