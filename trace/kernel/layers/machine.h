// What the layers have found in a dump so far. Each fills its own list, for those above it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/names.h"
#include "trace/kernel/layers/orc.h"

// In the order of the kernel's pt_regs and of a PRSTATUS note, which the x86-64 ABI fixes.
struct td_registers {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	uint64_t orig_rax, rip, cs, rflags, rsp, ss;
};

struct td_machine_cpu {
	uint32_t id;
	bool is_online;
	uint64_t runqueue;
	uint64_t current, idle; // addresses of task_structs; 0 if unknown
	bool has_registers;
	struct td_registers registers;
};

struct td_machine_task {
	uint64_t address; // of its task_struct
	uint64_t mm;	  // of its mm_struct; 0 in a kernel thread, and in one that has exited
	uint32_t tid, pid, cpu;
	uint32_t parent_pid; // or TD_NONE
	const char *name, *state;
	bool is_kernel_thread;
	bool is_running; // on a CPU, when the dump was taken
	// Where user code was when it last entered the kernel, or is now.
	bool has_user_registers;
	struct td_registers user_registers;
};

struct td_machine_mapping {
	uint64_t start, end;
	uint64_t offset;     // in the file, in bytes
	uint64_t file;	     // the address of its struct file, or 0
	const char *path;    // as in /proc/PID/maps: also "[heap]" and the like; or NULL
	char permissions[5]; // "r-xp"
};

struct td_machine_process {
	uint32_t pid;
	const struct td_machine_task *threads; // by tid, but the leader first
	size_t thread_count;
	uint64_t page_table;	  // mm->pgd, a kernel address; 0 if it has no memory
	uint64_t executable_file; // the address of its struct file, or 0
	const char *executable;	  // its path, or NULL
	TD_VEC(struct td_machine_mapping) mappings; // by address
};

struct td_machine {
	struct td_dump *dump;
	const struct td_layer_modules *modules;	     // see layers.h
	TD_VEC(struct td_machine_cpu) cpus;	     // by id
	TD_VEC(struct td_machine_task) tasks;	     // a process's threads are together
	TD_VEC(struct td_machine_process) processes; // by pid
	struct td_names strings;		     // owns the names and paths above
	struct td_map path_by_file;		     // to its number in `strings`
	size_t mapping_count;
	struct td_orc orc;
};

// A copy of `text` that lasts as long as the machine.
TD_MUST_USE struct td_error *td_machine_intern(struct td_machine *machine, const char *text,
					       const char **ret);
void td_machine_deinit(struct td_machine *machine);
