// The declarations that kernels write in format files.
#include <string.h>

#include "base/text.h"
#include "tests/unit/kit/check.h"
#include "trace/kernel/text/format_fields.h"

static struct td_format_fields *parse(const char *declaration, unsigned size)
{
	TD_AUTO_FREE char *format =
		td_format("name: e\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\n\n"
			  "\tfield:%s;\toffset:8;\tsize:%u;\tsigned:1;\n\nprint fmt: \"\"\n",
			  declaration, size);
	struct td_format_fields *fields = NULL;
	assert_ok(td_format_fields_parse(format, 8, &fields));
	return fields;
}

static void declarations_give_their_layout(void **state)
{
	(void)state;
	static const struct {
		const char *declaration, *type;
		unsigned size;
		enum td_field_layout layout;
		unsigned item_size;
	} cases[] = {
		{ "unsigned long x", "unsigned long", 8, TD_FIELD_SCALAR, 0 },
		{ "void *x", "void *", 8, TD_FIELD_SCALAR, 0 },
		{ "char __attribute__((user)) * x", "char", 8, TD_FIELD_SCALAR, 0 },
		{ "int graph_ent.x", "int", 4, TD_FIELD_SCALAR, 0 },
		{ "__u32 x[4]", "__u32", 16, TD_FIELD_ARRAY, 4 },
		{ "unsigned long x[]", "unsigned long", 0, TD_FIELD_ARRAY, 8 },
		{ "__u8 x[sizeof(struct in6_addr)]", "__u8", 16, TD_FIELD_ARRAY, 1 },
		{ "__data_loc char[] x", "char", 4, TD_FIELD_DATA_LOC, 1 },
		{ "__data_loc __u32[] x", "__u32", 4, TD_FIELD_DATA_LOC, 4 },
		{ "__data_loc unsigned long[] x", "unsigned long", 4, TD_FIELD_DATA_LOC, 8 },
		{ "__data_loc cpumask_t x", "cpumask_t", 4, TD_FIELD_DATA_LOC, 0 },
		{ "__rel_loc u64[] x", "u64", 4, TD_FIELD_REL_LOC, 8 },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(td_format_fields_freep)
		struct td_format_fields *fields = parse(cases[i].declaration, cases[i].size);
		const struct td_format_field *field = td_format_fields_find(fields, "x");
		assert_non_null(field);
		assert_ptr_equal(field, fields->own.items);
		assert_non_null(strstr(field->type, cases[i].type));
		assert_int_equal(field->layout, cases[i].layout);
		assert_int_equal(field->offset, 8);
		assert_int_equal(field->size, cases[i].size);
		assert_int_equal(field->item_size, cases[i].item_size);
		assert_true(field->is_signed);
		assert_false(td_format_fields_find(fields, "common_pid")->is_signed);
	}
}

static void damaged_declarations_give_no_fields(void **state)
{
	(void)state;
	static const char *const cases[] = {
		"",
		"x",
		"int ",
		"int 1x",
		"int x[",
		"int x[1]]",
		"in\"t x",
		"int x;",
		"__data_loc char[x",
		"__data_loc char[] ",
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++)
		assert_null(parse(cases[i], 4));
	assert_null(parse("int x", 100000000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(declarations_give_their_layout),
		cmocka_unit_test(damaged_declarations_give_no_fields),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
