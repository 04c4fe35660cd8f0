// A made-up stack, from which a debugger's own unwinder finds the frames that the trace shows.
//
// It has only what the call frame information asks for: return addresses, and the stack and frame
// pointers. A frame keeps its address for as long as it lives.
#pragma once

#include "trace/replay/trace.h"
#include "trace/symbols/cfi.h"

// No processor accepts an address with these top 16 bits, so none is taken for a real one.
#define TD_MOCK_STACK_PREFIX 0xfa4eULL

struct td_mock_word {
	uint64_t address, value;
};

// Set `limit`, and zero the others.
struct td_mock_stack {
	uint64_t limit; // words are given for so many of the innermost frames
	uint64_t registers[TD_DWARF_REGISTERS];
	uint32_t known;			   // a bit for each of those
	TD_VEC(struct td_mock_word) words; // by address
	uint64_t end, top; // `words` has all that lie below the first; none lies above the second
};

// `index` is in the thread. Free `words` even after a failure.
TD_MUST_USE struct td_error *td_mock_stack_at(const struct td_replay_thread *thread, uint64_t index,
					      struct td_mock_stack *stack);
