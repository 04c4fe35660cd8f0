// An atlas gives what its module's files give.
#include <inttypes.h>

#include "base/text.h"
#include "tests/unit/kit/module.h"
#include "trace/symbols/atlas/atlas.h"

static struct td_atlas make(struct td_elf *elf, struct td_elf *debug, struct td_writer *bytes)
{
	assert_ok(td_atlas_make(elf, debug, debug ?: elf, bytes));
	assert_ok(td_writer_finish(bytes));
	struct td_atlas atlas;
	assert_ok(td_atlas_init(&atlas, (struct td_bytes){ (uint8_t *)bytes->data, bytes->size }));
	return atlas;
}

static void check_functions(const struct td_atlas *atlas, struct td_elf *elf, struct td_elf *debug)
{
	TD_CLEANUP(td_functions_freep) struct td_functions *want = NULL, *got = NULL;
	assert_ok(td_functions_load(elf, debug, &want));
	assert_ok(td_atlas_functions(atlas, &got));
	assert_int_equal(td_functions_count(got), td_functions_count(want));
	for (uint64_t at = 0; at < UINT64_MAX; at = td_functions_find(want, at).end) {
		uint32_t number = td_functions_find(want, at).function;
		assert_int_equal(td_functions_find(got, at).function, number);
		assert_int_equal(td_functions_find(got, at).end, td_functions_find(want, at).end);
		assert_int_equal(td_functions_entry(got, number), td_functions_entry(want, number));
		assert_true(td_functions_is_stub(got, number) ==
			    td_functions_is_stub(want, number));
		assert_true(td_text_equal(td_functions_name(got, number),
					  td_functions_name(want, number)));
	}
}

static struct td_error *print_range(void *out, const struct td_line_range *range)
{
	td_writef(out, "%" PRIx64 "-%" PRIx64 " %s:%u", range->start, range->end, range->file,
		  range->line);
	for (size_t i = 0; i < range->inline_count; i++)
		td_writef(out, " in %s at %s:%u", range->inlines[i].function ?: "?",
			  range->inlines[i].call_file ?: "?", range->inlines[i].call_line);
	td_write_char(out, '\n');
	return NULL;
}

static struct td_error *print_line(void *out, const struct td_source_point *point)
{
	td_writef(out, "%" PRIx64 " %s:%u\n", point->address, point->file ?: "?", point->line);
	return NULL;
}

static struct td_error *print_function(void *out, const struct td_source_point *point)
{
	td_write_text(out, "function ");
	return print_line(out, point);
}

static void check_lines(const struct td_atlas *atlas, const struct td_elf *elf,
			struct td_elf *dwarf)
{
	const struct td_code_segment *code = elf->segments;
	size_t printed = 0;
	for (uint64_t round = 0, seed = 1; round < 50; round++) {
		TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
		for (struct td_address_range range = { .end = code->address };
		     range.end < code->address + code->size;) {
			range.start = range.end + random_below(&seed, 2 << round % 10);
			range.end = range.start + 1 + random_below(&seed, 32);
			assert_ok(td_vec_push(&wanted, range));
		}
		TD_AUTO_WRITER struct td_writer want = { 0 }, got = { 0 };
		struct td_line_visitor visitor = { print_range, &want, print_function, print_line };
		assert_ok(td_lines_visit(dwarf, wanted.items, wanted.count, &visitor));
		visitor.context = &got;
		assert_ok(td_atlas_visit_lines(atlas, wanted.items, wanted.count, &visitor));
		assert_ok(td_writer_finish(&want) ?: td_writer_finish(&got));
		assert_string_equal(got.data, want.data);
		printed += got.size;
	}
	assert_true(printed > 1000);
}

static void any_choice_of_code_reads_alike(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_AUTO_ELF struct td_elf *debug = elf->has_debug_info ? NULL : open_fixture("debug");
	TD_AUTO_WRITER struct td_writer bytes = { 0 };
	struct td_atlas atlas = make(elf, debug, &bytes);
	check_functions(&atlas, elf, debug);
	assert_true(td_atlas_has_lines(&atlas));
	check_lines(&atlas, elf, debug ?: elf);
}

// Another trace may bring the files that this one lacks.
static void lines_that_need_other_files_are_left_out(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	TD_AUTO_WRITER struct td_writer bytes = { 0 };
	struct td_atlas atlas = make(elf, NULL, &bytes);
	check_functions(&atlas, elf, NULL);
	assert_false(td_atlas_has_lines(&atlas));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOR_EACH_BUILD(any_choice_of_code_reads_alike, "gcc-cpp"),
		FOR_EACH_BUILD(any_choice_of_code_reads_alike, "clang-cpp"),
		FIXTURE_TEST(any_choice_of_code_reads_alike, "gcc-gc"),
		FIXTURE_TEST(any_choice_of_code_reads_alike, "clang-gc"),
		FIXTURE_TEST(any_choice_of_code_reads_alike, "gcc-32"),
		FIXTURE_TEST(any_choice_of_code_reads_alike, "lto"),
		FIXTURE_TEST(any_choice_of_code_reads_alike, "stripped"),
		FIXTURE_TEST(lines_that_need_other_files_are_left_out, "split"),
		FIXTURE_TEST(lines_that_need_other_files_are_left_out, "dwz"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
