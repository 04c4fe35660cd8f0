// A module's atlas, which a worker made of uploaded bytes.
#include "tests/fuzz/fuzz.h"
#include "trace/symbols/atlas/atlas.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(fuzz_open_fixture(number % 2 ? "gcc-cpp-dwarf5-O2" : "clang-gc", &fd));
	TD_TRY(td_elf_open(fd, &elf));
	return td_atlas_make(elf, NULL, elf, out);
}

static struct td_error *read_range(void *is_sound, const struct td_line_range *range)
{
	*(bool *)is_sound &= range->start < range->end && range->line && range->file;
	for (size_t i = 0; i < range->inline_count; i++)
		*(bool *)is_sound &= strlen(range->inlines[i].function ?: "") < TD_MAX_ATLAS_BYTES;
	return NULL;
}

static struct td_error *read_line(void *is_sound, const struct td_source_point *point)
{
	*(bool *)is_sound &= strlen(point->file) < TD_MAX_ATLAS_BYTES;
	return NULL;
}

static struct td_error *read_atlas(struct td_bytes input, bool *is_sound)
{
	struct td_atlas atlas;
	TD_TRY(td_atlas_init(&atlas, input));
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	TD_TRY(td_atlas_functions(&atlas, &functions));
	for (uint64_t at = 0; at < UINT64_MAX; at = td_functions_find(functions, at).end)
		td_functions_name(functions, td_functions_find(functions, at).function);
	const struct td_address_range wanted[] = { { 0, 0x1100 }, { 0x1120, UINT64_MAX } };
	return td_atlas_visit_lines(
		&atlas, wanted, TD_COUNT(wanted),
		&(struct td_line_visitor){ read_range, is_sound, .line = read_line });
}

struct td_error *fuzz_one(struct td_bytes input)
{
	bool is_sound = true;
	td_error_free(read_atlas(input, &is_sound));
	FUZZ_CHECK(is_sound);
	return NULL;
}
