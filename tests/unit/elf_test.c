// What identifies a module, and what becomes of a damaged one.
#include <elf.h>
#include <zlib.h>

#include "base/hash.h"
#include "tests/unit/kit/module.h"
#include "trace/symbols/functions.h"
#include "trace/symbols/lines.h"

static void a_stripped_file_and_its_debug_file_share_an_id(void **state)
{
	TD_AUTO_ELF struct td_elf *stripped = open_fixture(*state), *debug = open_fixture("debug");
	assert_true(stripped->has_gnu_build_id);
	assert_int_equal(strlen(stripped->build_id), 40);
	assert_string_equal(stripped->build_id, debug->build_id);
	assert_false(stripped->has_debug_info);
	assert_true(debug->has_debug_info);
	assert_int_equal(stripped->segment_count, 1);
	assert_int_equal(debug->segment_count, 0);
}

static void a_checksum_stands_in_for_a_build_id(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	uint32_t crc = (uint32_t)crc32_z(0, elf->bytes.data, elf->bytes.size);
	char want[2 * sizeof(crc) + 1];
	td_hex_encode(&crc, sizeof(crc), want);
	assert_false(elf->has_gnu_build_id);
	assert_string_equal(elf->build_id, want);
}

static void the_header_is_read(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	assert_true(elf->is_x86 && elf->is_32_bit);
	assert_int_equal(elf->first_load_address, 0x8048000);
	assert_in_range(find_marker(elf, '1').address - elf->entry, 0, 32);
}

static void a_cut_file_is_refused(void **state)
{
	TD_AUTO_ELF struct td_elf *whole = open_fixture(*state), *elf = NULL;
	TD_AUTO_WRITER struct td_writer copy = copy_of(whole);
	for (copy.size--; copy.size >= SELFMAG; copy.size -= 1 + copy.size / 16)
		assert_fails(open_copy(&copy, &elf), TD_INVALID, "copy it again");
	for (copy.size = 0; copy.size < SELFMAG; copy.size++)
		assert_fails(open_copy(&copy, &elf), TD_UNRECOGNISED, "not an ELF file");
}

static struct td_error *check_range(void *context, const struct td_line_range *range)
{
	(void)context;
	assert_true(range->start < range->end && range->line);
	assert_non_null(range->file);
	return NULL;
}

static struct td_error *read_lines(struct td_elf *elf)
{
	return td_lines_visit(elf, &(struct td_address_range){ 0, UINT64_MAX }, 1,
			      &(struct td_line_visitor){ check_range });
}

static void check_ranges_tile_all_addresses(struct td_functions *functions)
{
	for (uint64_t at = 0; at < UINT64_MAX;) {
		struct td_function_range range = td_functions_find(functions, at);
		assert_true(range.start == at && range.end > at);
		assert_true(range.function < td_functions_count(functions));
		td_functions_name(functions, range.function);
		at = range.end;
	}
}

static struct td_error *read_everything(const struct td_writer *copy)
{
	TD_AUTO_ELF struct td_elf *elf = NULL;
	TD_TRY(open_copy(copy, &elf));
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	assert_ok(td_functions_load(elf, NULL, &functions));
	check_ranges_tile_all_addresses(functions);
	return read_lines(elf);
}

static void ruined_dwarf_spares_the_symbols(void **state)
{
	static const char *const names[] = { ".debug_info", ".debug_abbrev", ".debug_line" };
	TD_AUTO_ELF struct td_elf *whole = open_fixture(*state);
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		TD_AUTO_WRITER struct td_writer copy = copy_of(whole);
		struct td_bytes section = td_elf_find_section(whole, names[i]).bytes;
		memset(copy.data + (section.data - whole->bytes.data), 0xee, section.size);

		TD_AUTO_ELF struct td_elf *elf = NULL;
		TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
		assert_ok(open_copy(&copy, &elf));
		assert_ok(td_functions_load(elf, NULL, &functions));
		uint64_t address = find_marker(elf, 'o').address;
		uint32_t function = td_functions_find(functions, address).function;
		assert_string_equal(td_functions_name(functions, function), "outer");
		assert_fails(read_lines(elf), TD_INVALID, "DWARF");
	}
}

static void random_damage_is_refused_or_borne(void **state)
{
	TD_AUTO_ELF struct td_elf *whole = open_fixture(*state);
	uint64_t seed = 1;
	for (int round = 0; round < 500; round++) {
		TD_AUTO_WRITER struct td_writer copy = copy_of(whole);
		for (int hits = 0; hits < 4;) {
			// Most of the file is padding.
			char *byte = &copy.data[SELFMAG + random_below(&seed, copy.size - SELFMAG)];
			if (*byte || byte[-1]) {
				*byte = (char)random_below(&seed, 256);
				hits++;
			}
		}
		struct td_error *err = read_everything(&copy);
		if (err)
			assert_fails(err, TD_INVALID, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_stripped_file_and_its_debug_file_share_an_id, "stripped"),
		FIXTURE_TEST(a_checksum_stands_in_for_a_build_id, "no-build-id"),
		FIXTURE_TEST(the_header_is_read, "fixed-32"),
		FIXTURE_TEST(a_cut_file_is_refused, "gcc-dwarf5-O2"),
		FIXTURE_TEST(ruined_dwarf_spares_the_symbols, "gcc-dwarf4-O2"),
		FIXTURE_TEST(ruined_dwarf_spares_the_symbols, "clang-dwarf5-O2"),
		FIXTURE_TEST(random_damage_is_refused_or_borne, "gcc-32"),
		FIXTURE_TEST(random_damage_is_refused_or_borne, "gcc-cpp-dwarf4-O2"),
		FIXTURE_TEST(random_damage_is_refused_or_borne, "lld"),
		FIXTURE_TEST(random_damage_is_refused_or_borne, "zlib"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
