// The ORC tables of a kernel and its modules: for each instruction, how to find the caller's frame.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "trace/kernel/dump/dump.h"

// The kernel's ORC_REG_*, as numbered until Linux 7.0. They are macros, so the numbering of a dump
// is told from a rule that is known.
enum td_orc_base {
	TD_ORC_UNDEFINED,
	TD_ORC_PREV_SP,
	TD_ORC_DX,
	TD_ORC_DI,
	TD_ORC_BP,
	TD_ORC_SP,
	TD_ORC_R10,
	TD_ORC_R13,
	TD_ORC_BP_INDIRECT,
	TD_ORC_SP_INDIRECT,
	TD_ORC_OTHER_BASE,
	TD_ORC_AX,
};

enum td_orc_kind {
	TD_ORC_UNKNOWN, // the table says that there is no way on
	TD_ORC_END,
	TD_ORC_CALL,
	TD_ORC_REGISTERS,	// a pt_regs is on the stack
	TD_ORC_INTERRUPT_FRAME, // only its last five words are
	TD_ORC_UNLISTED,	// no table covers the address
};

struct td_orc_rule {
	enum td_orc_kind kind;
	enum td_orc_base sp_base, bp_base;
	uint64_t sp_offset, bp_offset; // in two's complement
	bool is_interrupted;	       // the address above is not a return address
};

struct td_orc_table {
	uint64_t addresses, entries, count;
	uint64_t start, end; // of the code that it covers
};

// With only `dump` set, it is ready for use.
struct td_orc {
	struct td_dump *dump;
	bool is_loaded;
	bool is_renumbered; // as from Linux 7.1 on
	TD_VEC(struct td_orc_table) tables;
	TD_VEC(struct td_orc_rule) rules;
	struct td_map rule_by_address;
};

TD_MUST_USE struct td_error *td_orc_find(struct td_orc *orc, uint64_t address,
					 struct td_orc_rule *ret);
void td_orc_deinit(struct td_orc *orc);
