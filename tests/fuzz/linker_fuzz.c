// A kernel module, as it is linked.
#include "tests/fuzz/fuzz.h"
#include "trace/perf/linker.h"

#define ADDRESS 0xffffffffc0400000

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	(void)number;
	return fuzz_copy_fixture("module.ko", out);
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_CLEANUP(td_elf_closep) struct td_elf *module = NULL, *linked = NULL, *dwarf = NULL;
	TD_CLEANUP(td_linker_deinit) struct td_linker linker = { 0 };
	TD_TRY(fuzz_file(input, &fd));
	TD_TRY(td_elf_open(fd, &module));
	TD_TRY(td_linker_add(&linker, module, ADDRESS));
	TD_TRY(td_linker_link(&linker, module, ADDRESS, &linked));
	FUZZ_CHECK(!linked->segment_count || linked->first_load_address == ADDRESS);
	return td_linker_link_dwarf(module, ADDRESS, &dwarf);
}
