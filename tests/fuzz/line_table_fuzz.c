// A unit's table in .debug_line. The input serves as the string sections too.
#include "tests/fuzz/fuzz.h"
#include "trace/symbols/elf.h"
#include "trace/symbols/line_table.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const names[] = { "dwarf2",	      "dwarf64",	 "gcc-dwarf4-O2",
					     "gcc-dwarf5-O2", "clang-dwarf5-O0", "gcc-32" };
	TD_AUTO_CLOSE int fd = -1;
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(fuzz_open_fixture(names[number % TD_COUNT(names)], &fd));
	TD_TRY(td_elf_open(fd, &elf));
	struct td_bytes table = td_elf_find_section(elf, ".debug_line").bytes;
	td_write(out, table.data, table.size);
	return NULL;
}

static struct td_error *check_row(void *table, const struct td_line_row *row)
{
	FUZZ_CHECK(row->start < row->end);
	const char *path = NULL;
	TD_TRY(td_line_table_path(table, row->file, &path));
	FUZZ_CHECK(!path || !strstr(path, "/./"));
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	const struct td_line_sections sections = { input, input, input };
	TD_CLEANUP(td_line_table_closep) struct td_line_table *table = NULL;
	TD_TRY(td_line_table_open(&sections, 0, "/src", &table));
	const struct td_intervals code = { &(struct td_interval){ 1, UINT32_MAX }, 1 };
	return td_line_table_visit(table, &code, &(struct td_line_row_visitor){ check_row, table });
}
