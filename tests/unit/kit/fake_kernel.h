// A tiny kernel's memory, and a dump of it. Its structures have the members that the layers read,
// in an order that no real kernel has.
#pragma once

#include "base/json_get.h"
#include "trace/kernel/layers/machine.h"

#define FAKE_BASE 0xffffffff80000000ul

struct fake_list {
	uint64_t prev, next;
};

struct fake_task {
	char comm[16];
	uint32_t pid, tgid, cpu, state, exit_state, flags, on_cpu;
	uint64_t mm, parent, signal, kthread, sp, ret_stack;
	struct fake_list tasks, thread_node;
	struct fake_list thread_head; // stands in for its signal_struct
	uint64_t stack[32];
};

struct fake_vma {
	uint64_t mm, end, start, flags, file, pgoff, operations, next;
};

struct fake_dentry {
	uint64_t name, parent, operations, hashed;
	char text[8];
};

struct fake_mount {
	uint64_t parent, mountpoint, root;
};

struct fake_orc {
	int16_t bp_offset, sp_offset;
	uint8_t type, sp_reg, bp_reg, end;
};

struct fake_node {
	_Alignas(256) uint64_t slot[4];
	uint64_t pivot[3];
};

enum { FAKE_IDLE0, FAKE_IDLE1, FAKE_INIT, FAKE_THREAD, FAKE_WORKER, FAKE_ZOMBIE, FAKE_TASKS };
enum { FAKE_SCHEDULE, FAKE_READ, FAKE_ENTRY, FAKE_FORK, FAKE_TRAMPOLINE, FAKE_FUNCTIONS };

struct fake_memory {
	uint64_t page_table[512]; // serves as every level, and maps itself
	char arguments[16];
	uint8_t code[FAKE_FUNCTIONS][32];
	int32_t orc_addresses[FAKE_FUNCTIONS];
	struct fake_orc orc[FAKE_FUNCTIONS];
	uint32_t cpu_count, panic_cpu;
	uint64_t present, online, per_cpu_offset[2];
	struct fake_queue {
		uint64_t idle, current;
		uint32_t crash_note[89];
	} queues[2];
	uint64_t crash_notes;
	struct fake_task tasks[FAKE_TASKS];
	struct fake_kthread {
		uint64_t data, function, name, pool, work;
		char description[8], text[24];
	} kthread;
	struct fake_graph_record {
		uint64_t ret, unused, retp;
	} graph[2];
	struct fake_mm {
		uint64_t root, first, pgd, arg_start, arg_end, file, start_brk, brk, stack;
	} mm;
	struct fake_vma vmas[3];
	struct fake_file {
		uint64_t dentry, mount;
	} file;
	struct fake_dentry dentries[4];
	struct fake_mount mounts[2];
	struct fake_node nodes[3];
};

struct fake_kernel {
	_Alignas(4096) struct fake_memory memory;
	struct td_registers notes[2];
	unsigned note_count;
	bool is_old;		 // has a list of mappings, and the earlier ORC format
	bool has_kexec;		 // "read" and "fork" are named "panic" and "__crash_kexec"
	const char *absent_path; // a member that the types lack, or NULL
};

// The kernel's address of a part of `kernel->memory`.
#define FAKE_AT(kernel, part) \
	(FAKE_BASE + (uint64_t)((char *)&(kernel)->memory.part - (char *)&(kernel)->memory))

// CPU 1 has crashed in a system call of process 1, whose other thread sleeps in one. CPU 0 idles.
void fake_kernel_init(struct fake_kernel *kernel, bool is_old);

// Dumps it, and indexes the layers. Call td_index_close() even after a failure.
struct td_index_db;
TD_MUST_USE struct td_error *fake_kernel_index(const struct fake_kernel *kernel,
					       struct td_index_db *db);
// `args` is JSON.
TD_MUST_USE struct td_error *fake_kernel_page(struct td_index_db *db, const char *args,
					      struct json_object **ret);
