// A .dwo, .dwp or dwz file, as the sound modules that ask for it read it.
#include "tests/fuzz/fuzz.h"
#include "trace/symbols/lines.h"
#include "trace/symbols/supplements.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const names[] = { "split-5.dwp", "split-4.dwp", "split-sample.dwo",
					     "split-4-sample.dwo", "dwz-common" };
	return fuzz_copy_fixture(names[number % TD_COUNT(names)], out);
}

static struct td_error *open_input(void *input, const char *key, int *ret_fd)
{
	(void)key;
	return fuzz_file(*(const struct td_bytes *)input, ret_fd);
}

static struct td_error *check_range(void *context, const struct td_line_range *range)
{
	(void)context;
	FUZZ_CHECK(range->start < range->end && range->line);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	static const char *const modules[] = { "split", "split-4", "split-5", "dwz" };
	TD_CLEANUP(td_supplements_deinit)
	struct td_supplements supplements = { open_input, &input };
	TD_TRY(td_supplements_add(&supplements, NULL, "input"));
	for (size_t i = 0; i < TD_COUNT(modules); i++) {
		TD_AUTO_CLOSE int fd = -1;
		TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
		TD_TRY(fuzz_open_fixture(modules[i], &fd));
		TD_TRY(td_elf_open(fd, &elf));
		fuzz_judge(td_lines_visit(
			elf, &(struct td_address_range){ 0, UINT64_MAX }, 1,
			&(struct td_line_visitor){ check_range, .supplements = &supplements }));
	}
	return NULL;
}
