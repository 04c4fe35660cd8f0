// What a Go executable's DWARF says about its runtime and its code. Addresses are the file's own.
#pragma once

#include "base/names.h"
#include "trace/symbols/dwarf.h"
#include "trace/symbols/intervals.h"

struct td_go_variable {
	uint64_t address, size;
};

// Variables, constants and offsets of members, under the runtime's names. An integer member that
// has become an atomic keeps its value at the same offset.
struct td_go_layout {
	struct td_go_variable allgs, firstmoduledata, status_names, wait_reason_names;
	uint64_t dead, running, waiting, scan;
	uint64_t dead_extra, leaked; // UINT64_MAX before Go 1.26
	uint64_t g_stack, g_m, g_sched, g_syscallsp, g_syscallpc, g_status, g_id, g_wait_reason;
	uint64_t g_gopc, g_startpc;
	uint64_t m_g0, m_gsignal, m_procid, m_vdso_sp, m_vdso_pc;
	uint64_t gobuf_sp, gobuf_pc, stack_lo, stack_hi, moduledata_etext;
	uint64_t string_data, string_length, string_size, slice_data, slice_length;
};

struct td_go_program {
	struct td_elf *debug; // borrowed
	struct td_go_layout layout;
	struct td_dwarf dwarf;
	struct td_intervals functions; // a value is a number in `names`
	struct td_names names;
};

// Call td_go_program_deinit() even after a failure.
TD_MUST_USE struct td_error *td_go_program_init(struct td_go_program *program,
						struct td_elf *debug);
void td_go_program_deinit(struct td_go_program *program);

// The name of the function that holds `address`, or NULL. *ret_entry is set only with a name.
const char *td_go_function(const struct td_go_program *program, uint64_t address,
			   uint64_t *ret_entry);

// How far above the stack pointer the caller's is, at `address`; 0 if that is unknown.
uint64_t td_go_frame_size(const struct td_go_program *program, uint64_t address);
