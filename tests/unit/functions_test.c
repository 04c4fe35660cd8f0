// Function boundaries and names, in modules from several compilers and linkers.
#include "tests/unit/kit/module.h"
#include "trace/symbols/eh_frame.h"
#include "trace/symbols/functions.h"

struct module {
	struct td_elf *elf, *debug;
	struct td_functions *functions;
};

static struct module load(const char *name, const char *debug_name)
{
	struct module module = { open_fixture(name), debug_name ? open_fixture(debug_name) : NULL };
	assert_ok(td_functions_load(module.elf, module.debug, &module.functions));
	return module;
}

static void unload(struct module *module)
{
	td_functions_free(module->functions);
	td_elf_close(module->debug);
	td_elf_close(module->elf);
}

static uint32_t function_of(const struct module *module, char letter)
{
	uint64_t address = find_marker(module->elf, letter).address;
	return td_functions_find(module->functions, address).function;
}

static const char *name_of(const struct module *module, char letter)
{
	return td_functions_name(module->functions, function_of(module, letter)) ?: "";
}

static const char *name_of_callee(const struct module *module, char letter)
{
	uint64_t target = find_marker(module->elf, letter).call_target;
	struct td_function_range range = td_functions_find(module->functions, target);
	assert_int_equal(range.start, target);
	assert_int_equal(td_functions_entry(module->functions, range.function), target);
	return td_functions_name(module->functions, range.function) ?: "";
}

static void check_c_names(const struct module *module)
{
	assert_string_equal(name_of(module, 'i'), "outer");
	assert_string_equal(name_of(module, 'p'), "outer");
	assert_string_equal(name_of(module, 'n'), "public_name");
	assert_string_equal(name_of(module, 'l'), "other");
	assert_string_equal(name_of(module, 'a'), "twin");
	assert_string_equal(name_of(module, 'b'), "twin");
	assert_int_not_equal(function_of(module, 'a'), function_of(module, 'b'));
	assert_int_equal(function_of(module, 'A'), function_of(module, 'a'));
	assert_int_equal(function_of(module, 'B'), function_of(module, 'b'));
}

static void c_is_named(void **state)
{
	TD_CLEANUP(unload) struct module module = load(*state, NULL);
	check_c_names(&module);
	assert_string_equal(name_of_callee(&module, '1'), "imported@plt");
	assert_string_equal(name_of_callee(&module, '2'), "address_taken@plt");
	assert_string_equal(name_of_callee(&module, '3'), "chosen@plt");
}

static void a_static_program_has_stubs_for_ifuncs(void **state)
{
	TD_CLEANUP(unload) struct module module = load(*state, NULL);
	check_c_names(&module);
	assert_string_equal(name_of_callee(&module, '1'), "imported");
	assert_string_equal(name_of_callee(&module, '3'), "chosen@plt");
}

static void cpp_is_demangled(void **state)
{
	TD_CLEANUP(unload) struct module module = load(*state, NULL);
	assert_string_equal(name_of(&module, 'r'), "shop::buy<int>");
	assert_string_equal(name_of(&module, 'x'), "shop::buy<int>");
}

static void a_cold_part_is_a_range_of_its_own(void **state)
{
	TD_CLEANUP(unload) struct module module = load(*state, NULL);
	struct td_function_range hot, cold;
	hot = td_functions_find(module.functions, find_marker(module.elf, 'a').address);
	cold = td_functions_find(module.functions, find_marker(module.elf, 'A').address);
	assert_int_not_equal(cold.start, hot.start);
	assert_int_equal(td_functions_entry(module.functions, cold.function), hot.start);
}

static void stripped_code_keeps_its_boundaries(void **state)
{
	TD_CLEANUP(unload) struct module stripped = load(*state, NULL);
	TD_CLEANUP(unload) struct module whole = load("gcc-dwarf5-O2", NULL);
	for (const char *letter = "abAinl"; *letter; letter++) {
		uint64_t address = find_marker(whole.elf, *letter).address;
		struct td_function_range got = td_functions_find(stripped.functions, address);
		struct td_function_range want = td_functions_find(whole.functions, address);
		assert_int_equal(got.start, want.start);
		assert_int_equal(got.end, want.end);
	}
	assert_string_equal(name_of(&stripped, 'a'), "");
	assert_string_equal(name_of(&stripped, 'i'), "outer");
	assert_string_equal(name_of_callee(&stripped, '1'), "imported@plt");
}

static void a_debug_file_brings_the_names_back(void **state)
{
	TD_CLEANUP(unload) struct module module = load(*state, "debug");
	check_c_names(&module);
	assert_string_equal(name_of_callee(&module, '3'), "chosen@plt");
}

static struct td_error *note_handler(void *context, const struct td_fde *fde)
{
	if (fde->lsda)
		*(struct td_fde *)context = *fde;
	return NULL;
}

static void exception_tables_are_found(void **state)
{
	TD_AUTO_ELF struct td_elf *elf = open_fixture(*state);
	struct td_fde fde = { 0 };
	assert_ok(td_eh_frame_visit(elf, &(struct td_fde_visitor){ note_handler, &fde }));
	assert_in_range(find_marker(elf, 'x').address, fde.start, fde.end - 1);
	assert_int_equal(fde.lsda, td_elf_find_section(elf, ".gcc_except_table").address);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOR_EACH_BUILD(c_is_named, "gcc"),
		FOR_EACH_BUILD(c_is_named, "clang"),
		FIXTURE_TEST(c_is_named, "gcc-32"),
		FIXTURE_TEST(c_is_named, "clang-32"),
		FIXTURE_TEST(c_is_named, "gcc-gc"),
		FIXTURE_TEST(c_is_named, "lto"),
		FIXTURE_TEST(c_is_named, "ibt"),
		FIXTURE_TEST(c_is_named, "ibt-32"),
		FIXTURE_TEST(c_is_named, "now"),
		FIXTURE_TEST(c_is_named, "now-32"),
		FIXTURE_TEST(c_is_named, "gold"),
		FIXTURE_TEST(c_is_named, "lld"),
		FIXTURE_TEST(c_is_named, "lld-32"),
		FIXTURE_TEST(c_is_named, "fixed-32"),
		FIXTURE_TEST(c_is_named, "fixed-64"),
		FIXTURE_TEST(a_static_program_has_stubs_for_ifuncs, "static-32"),
		FIXTURE_TEST(a_static_program_has_stubs_for_ifuncs, "static-64"),
		FOR_EACH_BUILD(cpp_is_demangled, "gcc-cpp"),
		FOR_EACH_BUILD(cpp_is_demangled, "clang-cpp"),
		FIXTURE_TEST(a_cold_part_is_a_range_of_its_own, "gcc-dwarf5-O2"),
		FIXTURE_TEST(stripped_code_keeps_its_boundaries, "stripped"),
		FIXTURE_TEST(a_debug_file_brings_the_names_back, "stripped"),
		FIXTURE_TEST(exception_tables_are_found, "gcc-cpp-dwarf5-O0"),
		FIXTURE_TEST(exception_tables_are_found, "clang-cpp-dwarf5-O2"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
