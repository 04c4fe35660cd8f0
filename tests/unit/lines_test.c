// Source positions and inlined calls, held against the markers in the fixtures.
#include "base/text.h"
#include "base/vec.h"
#include "tests/unit/kit/module.h"
#include "trace/perf/linker.h"
#include "trace/symbols/lines.h"

// The position of each byte of code, as "FILE:LINE" and then " in FUNCTION at FILE:LINE" for each
// inlined call. NULL for a byte that was not visited.
struct positions {
	uint64_t first_address;
	TD_VEC(char *) texts;
};

static void positions_deinit(struct positions *positions)
{
	td_vec_each (text, &positions->texts)
		free(*text);
	td_vec_free(&positions->texts);
}

static struct td_error *note_range(void *context, const struct td_line_range *range)
{
	struct positions *positions = context;
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_writef(&text, "%s:%u", range->file, range->line);
	for (size_t i = 0; i < range->inline_count; i++)
		td_writef(&text, " in %s at %s:%u", range->inlines[i].function ?: "?",
			  range->inlines[i].call_file ?: "?", range->inlines[i].call_line);
	TD_TRY(td_writer_finish(&text));
	for (uint64_t at = range->start; at < range->end; at++) {
		uint64_t offset = at - positions->first_address;
		assert_true(offset < positions->texts.count);
		assert_null(positions->texts.items[offset]);
		TD_TRY_ALLOC(positions->texts.items[offset], strdup(text.data));
	}
	return NULL;
}

static struct positions read_some(const struct td_elf *elf, struct td_elf *debug,
				  const struct td_address_range *wanted, size_t count)
{
	struct positions positions = { elf->segments->address };
	assert_ok(td_vec_resize(&positions.texts, elf->segments->size));
	assert_ok(td_lines_visit(debug, wanted, count,
				 &(struct td_line_visitor){ note_range, &positions }));
	return positions;
}

static struct positions read_all(const struct td_elf *elf, struct td_elf *debug)
{
	return read_some(elf, debug, &(struct td_address_range){ 0, UINT64_MAX }, 1);
}

// In `pattern`, '#' and a letter stand for the line of that marker.
static void check(const struct td_elf *elf, const struct positions *positions, char letter,
		  const char *pattern)
{
	TD_AUTO_WRITER struct td_writer want = { 0 };
	for (; *pattern; pattern++) {
		if (*pattern == '#')
			td_write_decimal(&want, find_marker(elf, *++pattern).line);
		else
			td_write_char(&want, *pattern);
	}
	assert_ok(td_writer_finish(&want));
	uint64_t offset = find_marker(elf, letter).address - positions->first_address;
	assert_string_equal(positions->texts.items[offset] ?: "", want.data);
}

static void check_c(const struct td_elf *elf, struct td_elf *debug)
{
	TD_CLEANUP(positions_deinit) struct positions positions = read_all(elf, debug);
	check(elf, &positions, 'o', "/src/sample.c:#o");
	check(elf, &positions, 'm', "/src/sample.c:#m in middle at /src/sample.c:#o");
	check(elf, &positions, 'i',
	      "/src/sample.h:#i in inner at /src/sample.c:#m in middle at /src/sample.c:#o");
	check(elf, &positions, 'p', "/src/sample.c:#p");
	check(elf, &positions, 'A', "/src/sample.c:#A");
	check(elf, &positions, 'B', "/src/other.c:#B");
	check(elf, &positions, 'l', "/src/other.c:#l");
}

static void c_has_positions(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	check_c(elf, elf);
	check_c(elf, elf); // the first reading may have unpacked sections
}

static void cpp_has_qualified_names(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_CLEANUP(positions_deinit) struct positions positions = read_all(elf, elf);
	check(elf, &positions, 'x', "/src/sample.cpp:#x");
	check(elf, &positions, 'r',
	      "/src/sample.cpp:#r in shop::(anonymous namespace)::Till::ring at /src/sample.cpp:#c"
	      " in shop::Cart::operator+= at /src/sample.cpp:#b");
}

static void a_debug_file_serves_a_stripped_one(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state), *debug = open_fixture("debug");
	TD_CLEANUP(positions_deinit) struct positions positions = read_all(elf, elf);
	check(elf, &positions, 'o', "");
	check_c(elf, debug);
}

static void a_kernel_module_is_relocated(void **state)
{
	const uint64_t address = 0xffffffffc0400000;
	TD_AUTO_ELF struct td_elf *module = open_fixture(*state), *code = NULL, *dwarf = NULL;
	assert_ok(td_linker_link(&(struct td_linker){ 0 }, module, address, &code));
	assert_ok(td_linker_link_dwarf(module, address, &dwarf));
	check_c(code, dwarf);
}

// The inlined calls are described in a .dwo file, which lies just where the module says.
static void a_split_unit_is_not_opened(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_CLEANUP(positions_deinit) struct positions positions = read_all(elf, elf);
	check(elf, &positions, 'i', "/src/sample.h:#i");
}

static void a_supplementary_file_is_not_opened(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_CLEANUP(positions_deinit) struct positions positions = read_all(elf, elf);
	check(elf, &positions, 'c', "/src/sample.cpp:#c in ? at /src/sample.cpp:#b");
}

static void any_choice_of_code_gives_a_part_of_the_whole(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_CLEANUP(positions_deinit) struct positions whole = read_all(elf, elf);
	uint64_t seed = 1;
	for (int round = 0; round < 50; round++) {
		TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
		TD_AUTO_FREE bool *is_wanted = calloc(whole.texts.count + 64, sizeof(bool));
		for (uint64_t at = 0; (at += random_below(&seed, 64)) < whole.texts.count;) {
			uint64_t size = 1 + random_below(&seed, 32);
			uint64_t start = whole.first_address + at;
			assert_ok(td_vec_push(&wanted,
					      (struct td_address_range){ start, start + size }));
			while (size--)
				is_wanted[at++] = true;
		}
		TD_CLEANUP(positions_deinit)
		struct positions part = read_some(elf, elf, wanted.items, wanted.count);
		for (size_t i = 0; i < whole.texts.count; i++)
			assert_true(td_text_equal(part.texts.items[i],
						  is_wanted[i] ? whole.texts.items[i] : NULL));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOR_EACH_BUILD(c_has_positions, "gcc"),
		FOR_EACH_BUILD(c_has_positions, "clang"),
		FIXTURE_TEST(c_has_positions, "gcc-32"),
		FIXTURE_TEST(c_has_positions, "clang-32"),
		FIXTURE_TEST(c_has_positions, "gcc-gc"),
		FIXTURE_TEST(c_has_positions, "clang-gc"),
		FIXTURE_TEST(c_has_positions, "dwarf2"),
		FIXTURE_TEST(c_has_positions, "dwarf64"),
		FIXTURE_TEST(c_has_positions, "lto"),
		FIXTURE_TEST(c_has_positions, "gold"),
		FIXTURE_TEST(c_has_positions, "lld"),
		FIXTURE_TEST(c_has_positions, "static-64"),
		FIXTURE_TEST(c_has_positions, "zlib"),
		FIXTURE_TEST(c_has_positions, "zlib-gnu"),
		FIXTURE_TEST(c_has_positions, "zstd"),
		FOR_EACH_BUILD(cpp_has_qualified_names, "gcc-cpp"),
		FOR_EACH_BUILD(cpp_has_qualified_names, "clang-cpp"),
		FIXTURE_TEST(a_debug_file_serves_a_stripped_one, "stripped"),
		FIXTURE_TEST(a_kernel_module_is_relocated, "module.ko"),
		FIXTURE_TEST(a_split_unit_is_not_opened, "split"),
		FIXTURE_TEST(a_supplementary_file_is_not_opened, "dwz"),
		FIXTURE_TEST(any_choice_of_code_gives_a_part_of_the_whole, "gcc-gc"),
		FIXTURE_TEST(any_choice_of_code_gives_a_part_of_the_whole, "clang-cpp-dwarf5-O2"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
