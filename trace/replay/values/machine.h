// A frame as the processor had it, and DWARF's expressions over one.
#pragma once

#include <elfutils/libdw.h>

#include "trace/replay/values/memory.h"

// By DWARF's numbers. The vector registers follow them.
enum { TD_DWARF_RSP = 7, TD_DWARF_RIP = 16, TD_DWARF_REGISTERS };

struct td_machine_frame {
	uint64_t registers[TD_DWARF_REGISTERS];
	uint32_t known;		 // a bit for each
	struct td_bytes vectors; // only of the innermost
	bool is_stopped; // it stands at its instruction pointer, and does not wait in a call
	bool is_signal;	 // the kernel made it, to return from a handler
	uint64_t cfa;	 // the stack pointer before its call, or 0
	const struct td_region *region; // of its code, or NULL
};

// Its innermost, as yet without a CFA or a region.
struct td_machine_frame td_machine_frame_of(const struct td_core_thread *thread);

// Within the instruction that it stands at, or waits in.
static inline uint64_t td_machine_address(const struct td_machine_frame *frame)
{
	return frame->registers[TD_DWARF_RIP] - !frame->is_stopped;
}

struct td_evaluation {
	const struct td_kept_memory *memory;
	const struct td_machine_frame *frame; // with a region
	Dwarf_Attribute *attribute;	      // that has the expression; NULL for an unwind rule
	bool has_frame_base;
	uint64_t frame_base;
	// What a register held when the function was entered. May be NULL.
	bool (*entry_value)(void *context, unsigned number, uint64_t *ret);
	void *context;
};

#define TD_MAX_OBJECT_BYTES 256

// The start of a variable. All zeroes is one of which nothing is known.
struct td_object {
	uint8_t bytes[TD_MAX_OBJECT_BYTES];
	bool is_known[TD_MAX_OBJECT_BYTES];
};

// Fills in what is known of the `size` bytes at an address, from `offset` in the object on.
void td_object_load(struct td_object *object, size_t offset, const struct td_kept_memory *memory,
		    uint64_t address, size_t size);
// Of up to 8 bytes. False unless all are known.
bool td_object_number(const struct td_object *object, size_t offset, size_t size, uint64_t *ret);

// For an expression that gives a number, or names a register. False if that is not known.
bool td_evaluate_number(const struct td_evaluation *evaluation, const Dwarf_Op *ops, size_t count,
			uint64_t *ret);
// For one that says where an object of `size` bytes is.
void td_evaluate_object(const struct td_evaluation *evaluation, const Dwarf_Op *ops, size_t count,
			size_t size, struct td_object *object);

// The register that an expression of one operation names.
bool td_names_register(const Dwarf_Op *ops, size_t count, unsigned *ret);
