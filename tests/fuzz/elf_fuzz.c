// A module: its headers, symbols, PLT, unwind and exception tables.
#include "tests/fuzz/fuzz.h"
#include "trace/symbols/eh_frame.h"
#include "trace/symbols/functions.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const names[] = { "gcc-cpp-dwarf5-O2",
					     "clang-cpp-dwarf4-O0",
					     "ibt-32",
					     "gold",
					     "lld",
					     "lld-32",
					     "static-64",
					     "stripped" };
	return fuzz_copy_fixture(names[number % TD_COUNT(names)], out);
}

static struct td_error *read_pads(const struct td_elf *elf)
{
	struct td_intervals pads = { 0 };
	struct td_error *err = td_eh_frame_list_pads(elf, &pads);
	free(pads.items);
	return err;
}

static struct td_error *read_functions(struct td_elf *elf)
{
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	TD_TRY(td_functions_load(elf, NULL, &functions));
	for (uint64_t address = 0; address < UINT64_MAX;) {
		struct td_function_range range = td_functions_find(functions, address);
		FUZZ_CHECK(range.start == address && range.end > address);
		FUZZ_CHECK(range.function < td_functions_count(functions));
		td_functions_name(functions, range.function);
		address = range.end;
	}
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(fuzz_file(input, &fd));
	TD_TRY(td_elf_open(fd, &elf));
	// ASan knows where the input ends, but not where a mapping does.
	struct td_bytes mapping = elf->bytes;
	elf->bytes = input;
	fuzz_judge(read_pads(elf));
	fuzz_judge(read_functions(elf));
	elf->bytes = mapping;
	return NULL;
}
