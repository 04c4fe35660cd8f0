// The text of single events. What is wanted is what the kernel prints for the same format.
#include "base/text.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/sample_event.h"

static const struct text_case {
	const char *format, *want;
	const char *want_32; // on a 32-bit kernel, if it differs
} cases[] = {
	{ "\"%d %u %x %hhu\", REC->x, REC->x, REC->x, REC->x", "-10 4294967286 fffffff6 246" },
	{ "\"%ld %lx\", REC->x, REC->x", "-10 fffffffffffffff6", "-10 fffffff6" },
	{ "\"[%5d|%-5d|%05d|%+d|%.3d]\", REC->x, REC->x, REC->x, 7, 7",
	  "[  -10|-10  |-0010|+7|007]" },
	{ "\"%#x %#06x %#o %c%%\", 0, 255, 8, 'a'", "0x0 0x00ff 010 a%" },
	{ "\"[%6s|%-6s|%.2s|%*s]\", \"ab\", \"ab\", REC->name, -3, \"a\"",
	  "[    ab|ab    |ab|a  ]" },
	{ "\"%s \" \"%s\", REC->name, __get_str(path)", "abcd /x" },
	{ "\"%d %d\", REC->x - 3 - 2, REC->x + 2 * 3 == -4", "-15 1" },
	{ "\"%d %d %d\", REC->x / 3, REC->x % 3, REC->x >> 1", "-3 -1 -5" },
	{ "\"%d %d %d\", REC->x < 0, REC->x < 0u, (u8)REC->x", "1 0 246" },
	{ "\"%d %d\", REC->x == 1 && 1 ? 2 : 3, 0 ?: (gfp_t)4", "3 4" },
	{ "\"%llx %d\", 1ULL << 40, sizeof(long)", "10000000000 8", "10000000000 4" },
	{ "\"%d %d\", REC->bytes[1], __get_dynamic_array_len(path)", "1 3" },
	{ "\"%s\", __print_flags(0x17, \"|\", { 3, \"AB\" }, { 1, \"A\" }, { 4, \"C\" })",
	  "AB|C|0x10" },
	{ "\"%s\", __print_symbolic(REC->x, { AN_ENUM, \"E\" }, { -10, \"TEN\" })", "TEN" },
	{ "\"%s\", __print_symbolic(5, { 1, \"A\" }, { -1, ((void *)0) })", "0x5" },
	{ "\"%s %s\", __print_hex(REC->bytes, 2), __print_hex_str(REC->bytes, 2)", "00 01 0001" },
	{ "\"%s\", __print_array(REC->bytes, 3, 1)", "{0x0,0x1,0x2}" },
	{ "\"%pI4 %pi4\", REC->bytes, REC->bytes", "0.1.2.3 000.001.002.003" },
	{ "\"%pI6c\", REC->bytes", "1:203:405:607:809:a0b:c0d:e0f" },
	{ "\"%pM %3phC\", REC->bytes, REC->bytes", "00:01:02:03:04:05 00:01:02" },
	{ "\"%pI4\", &REC->name", "97.98.99.100" },
	{ "\"%pUl\", REC->bytes", "03020100-0504-0706-0809-0a0b0c0d0e0f" },
	{ "\"%pS %ps\", (void *)0x1010, 0x1110", "first+0x10/0x100 second [mod]" },
	{ "\"%pB %pS\", 0x1100, 0x20", "first+0x100/0x100 0x20" },
	{ "\"%p\", (struct page *)vmemmap_base + 2", "0000000000008080", "00008080" },
	{ "\"%p %d\", (struct page *)unknown_base + 2, 1", "? 1" },
	{ "\"%s %s %s\", 0x2000, 0, 0x30", "a \"b\" (null) (string at 0x30)" },
	{ "\"a\\nb\x1b%c\\t\xc2\x9b\\n\", 0", "a\\nb??\t?" },
	// What cannot be printed falls back to the fields.
	{ "\"%d\", REC->bytes[16]" },
	{ "\"%d\", REC->x / 0" },
	{ "\"%d\", REC->x & AN_ENUM" },
	{ "\"%d %d\", 1" },
	{ "\"%d\", REC->absent" },
	{ "\"%s\", unheard_of(REC->x)" },
	{ "\"%s\", __print_hex(REC->bytes, 17)" },
	{ "\"%pI6\", REC->name" },
	{ "\"%d\", ({ int a = 1; a; })" },
	{ "\"open" },
};

static const char fields[] =
	"x=-10 name=abcd path=/x bytes={0x0,0x1,0x2,0x3,0x4,0x5,0x6,0x7,0x8,0x9,0xa,0xb,0xc,0xd,0xe,0xf}";

static void assert_text(struct sample_event sample, const char *want)
{
	TD_AUTO_FREE char *text = NULL;
	assert_ok(sample_event_print(&sample, &text));
	assert_true(td_starts_with(text, "sample: "));
	assert_string_equal(text + strlen("sample: "), want);
}

static void formats_print_as_in_every_kind_of_kernel(void **state)
{
	(void)state;
	for (const struct text_case *c = cases; c < cases + TD_COUNT(cases); c++) {
		for (int is_big = 0; is_big < 2; is_big++) {
			assert_text((struct sample_event){ c->format, 8, is_big },
				    c->want ?: fields);
			assert_text((struct sample_event){ c->format, 4, is_big },
				    c->want_32	    ?:
					    c->want ?:
						      fields);
		}
	}
}

static void a_short_record_gives_the_fields_that_it_has(void **state)
{
	(void)state;
	assert_text((struct sample_event){ "\"%s\", __get_str(path)", 8, .cut_bytes = 4 },
		    "x=-10 name=abcd path=(missing) bytes=(missing)");
}

static void a_damaged_field_leaves_only_the_name(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer file = { 0 };
	sample_event_write_format(&file, "\"\"");
	assert_ok(td_writer_finish(&file));
	strstr(file.data, "[] path")[1] = '\xa3';
	TD_AUTO_FREE char *text = NULL;
	assert_ok(sample_event_print_as(&(struct sample_event){ .long_size = 8 },
					(struct td_flight_format){ "test", "sample", file.data },
					&text));
	assert_string_equal(text, "sample:");
}

static void deep_expressions_are_not_followed(void **state)
{
	(void)state;
	static const char *const parts[] = { "(", "-", "REC->x+", "1?1:", "{", "(int)" };
	for (size_t i = 0; i < TD_COUNT(parts); i++) {
		TD_AUTO_WRITER struct td_writer format = { 0 };
		td_write_text(&format, "\"%d\", ");
		for (int depth = 0; depth < 100000; depth++)
			td_write_text(&format, parts[i]);
		td_write_char(&format, '1');
		assert_ok(td_writer_finish(&format));
		assert_text((struct sample_event){ format.data, 8 }, fields);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formats_print_as_in_every_kind_of_kernel),
		cmocka_unit_test(a_short_record_gives_the_fields_that_it_has),
		cmocka_unit_test(a_damaged_field_leaves_only_the_name),
		cmocka_unit_test(deep_expressions_are_not_followed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
