#include "tests/sim/program.h"

#include <stdio.h>

#include "trace/symbols/elf_writer.h"

enum target { NONE, NEXT, ANY_SLOT, LATER_SLOT, LATER_FUNCTION, INSIDE_LATER_FUNCTION };

static const struct branch {
	const char *opcode;
	enum target target;
	unsigned weight;
	bool is_odd;
} branches[] = {
	{ "\xc3", NONE, 2 }, // ret; every function ends in this one
	{ "", NONE, 6 },
	{ "\x0f\x84", ANY_SLOT, 14 },	   // jz
	{ "\x0f\x85", LATER_FUNCTION, 1 }, // jnz
	{ "\x0f\x85", INSIDE_LATER_FUNCTION, 1 },
	{ "\xe9", LATER_SLOT, 3 }, // jmp
	{ "\xe9", LATER_FUNCTION, 2 },
	{ "\xe8", LATER_FUNCTION, 9 }, // call
	{ "\xe8", LATER_SLOT, 1, true },
	{ "\xe8", NEXT, 1, true },
	{ "\xff\xe0", NONE, 3 },	   // jmp *%rax
	{ "\xff\xd0", NONE, 5 },	   // call *%rax
	{ "\xcd\x80", NONE, 1, true },	   // int $0x80
	{ "\xcf", NONE, 1, true },	   // iret
	{ "\x0f\x22\xd8", NONE, 1, true }, // mov %rax, %cr3
	{ PTWRITE, NONE, 1, true },
};

static const struct branch *choose_branch(uint64_t *seed, bool is_plain)
{
	unsigned total = 0;
	for (size_t i = 0; i < TD_COUNT(branches); i++)
		total += branches[i].weight;
	const struct branch *branch = branches;
	for (uint64_t choice = random_below(seed, total); choice >= branch->weight; branch++)
		choice -= branch->weight;
	return is_plain && branch->is_odd ? choose_branch(seed, true) : branch;
}

// Only a conditional branch leads backwards, so no loop runs without packets.
static uint64_t choose_target(uint64_t *seed, enum target target, unsigned function, unsigned slot)
{
	unsigned later_functions = PROGRAM_FUNCTIONS - 1 - function;
	if (target == ANY_SLOT)
		return slot_address(function, random_below(seed, FUNCTION_SLOTS));
	if (target >= LATER_FUNCTION && later_functions) {
		uint64_t later = function + 1 + random_below(seed, later_functions);
		return slot_address(
			later, target == LATER_FUNCTION ? 0 : random_below(seed, FUNCTION_SLOTS));
	}
	uint64_t skipped = target == NEXT ? 0 : random_below(seed, FUNCTION_SLOTS - 1 - slot);
	return slot_address(function, slot + 1 + skipped);
}

static void write_slot(uint64_t *seed, bool is_plain, uint8_t *bytes, unsigned function,
		       unsigned slot)
{
	static const char *const nops[] = { "\x90", "\x66\x90", "\x0f\x1f\xc0" };
	const struct branch *branch =
		slot == FUNCTION_SLOTS - 1 ? branches : choose_branch(seed, is_plain);
	size_t opcode_size = strlen(branch->opcode);
	size_t filler = SLOT_BYTES - opcode_size - (branch->target ? sizeof(uint32_t) : 0);
	for (size_t at = 0; at < filler;) {
		size_t size = 1 + random_below(seed, TD_MIN(filler - at, TD_COUNT(nops)));
		memcpy(bytes + at, nops[size - 1], size);
		at += size;
	}
	memcpy(bytes + filler, branch->opcode, opcode_size);
	if (!branch->target)
		return;
	uint32_t distance = (uint32_t)(choose_target(seed, branch->target, function, slot) -
				       slot_address(function, slot + 1));
	memcpy(bytes + filler + opcode_size, &distance, sizeof(distance));
}

struct td_error *write_program(uint64_t seed, bool is_plain, unsigned functions, int fd)
{
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer writer = { 0 };
	uint8_t *bytes = NULL;
	TD_TRY(td_elf_writer_add_code(&writer, PROGRAM_ADDRESS,
				      slot_address(functions, 0) - PROGRAM_ADDRESS, &bytes));
	for (unsigned function = 0; function < functions; function++) {
		char name[16];
		snprintf(name, sizeof(name), "f%u", function);
		TD_TRY(td_elf_writer_add_function(&writer, slot_address(function, 0), 0,
						  is_plain	    ? name :
						  one_in(&seed, 40) ? "setjmp" :
						  one_in(&seed, 80) ? "swapcontext" :
								      name));
		for (unsigned slot = 0; slot < FUNCTION_SLOTS; slot++, bytes += SLOT_BYTES)
			write_slot(&seed, is_plain, bytes, function, slot);
	}
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	return td_elf_writer_write(&writer, &out);
}
