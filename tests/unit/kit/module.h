// The modules that are built from fixtures/, and the markers in their code.
#pragma once

#include "base/writer.h"
#include "tests/unit/kit/check.h"
#include "trace/symbols/elf.h"

#define TD_AUTO_ELF TD_CLEANUP(td_elf_closep)

struct marker {
	uint64_t address;
	uint32_t line;
	uint64_t call_target; // of a MARK_CALL
};

// Both fail the test unless they succeed. A marker's first copy is found.
struct td_elf *open_fixture(const char *name);
struct marker find_marker(const struct td_elf *elf, char letter);

// A copy of the file, to be changed and then opened.
struct td_writer copy_of(const struct td_elf *elf);
TD_MUST_USE struct td_error *open_copy(const struct td_writer *copy, struct td_elf **ret);

// A test whose state is the name of a fixture.
#define FIXTURE_TEST(function, name)                                 \
	{                                                            \
#function ": " name, function, .initial_state = name \
	}

#define FOR_EACH_BUILD(function, prefix)                                                          \
	FIXTURE_TEST(function, prefix "-dwarf4-O0"), FIXTURE_TEST(function, prefix "-dwarf4-O2"), \
		FIXTURE_TEST(function, prefix "-dwarf5-O0"),                                      \
		FIXTURE_TEST(function, prefix "-dwarf5-O2")
