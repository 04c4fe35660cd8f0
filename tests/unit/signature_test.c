// What a failure's signature takes from its statement, or else from its message.
#include <string.h>

#include "tests/unit/kit/check.h"
#include "trace/compare/signature.h"

// Of the line that has an '@' in a comment.
static uint64_t key_of(const char *file, const char *source)
{
	uint32_t line = 1;
	for (const char *at = source; *at != '@'; at++)
		line += *at == '\n';
	struct td_source_text text = { 0 };
	struct td_bytes bytes = { (const uint8_t *)source, strlen(source) };
	assert_ok(td_source_text_cut(file, bytes, &text));
	uint64_t key;
	assert_ok(td_statement_key(file, &text, line, &key));
	td_vec_free(&text.lines);
	return key;
}

static void a_statement_is_known_by_its_tokens_and_its_turn(void **state)
{
	(void)state;
	static const struct {
		const char *file, *a, *b;
		bool is_same;
	} cases[] = {
		{ "a.c", "  f(a, 1); //@", "\xef\xbb\xbf\r\n\tf( a,1 ); /* @ */\r\n", true },
		{ "a.c", "  f(a, 1); //@", "  f(a, //@\n    1);", true },
		{ "a.c", "  f(a, 1); //@", "  f(a,\n\n    1); //@", true },
		{ "a.c", "  f(a, 1); //@", "  f(a, 2); //@", false },
		{ "a.c", "  f( //@\n a);", "  f( //@\n b);", false },
		{ "a.c", "  f(\")\"); //@\n g();", "  f(\")\"); //@\n h();", true },
		{ "a.c", "  f( //@\n a;", "  f( //@\n b;", true },
		{ "a.c", "{\n f(a); //@\n f(a);", "{\n f(a);\n#if 1\n\n f(a); //@", false },
		{ "a.c", "{\n f(a); //@", "{\n f(a);\n}\nvoid g() {\n f(a); //@", true },
		{ "a.rs", "  f(a); //@", " fn x() {\n  f(a);\n }\n fn y() {\n  f(a); //@", true },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++)
		if ((key_of(cases[i].file, cases[i].a) == key_of(cases[i].file, cases[i].b)) !=
		    cases[i].is_same)
			fail_msg("case %zu", i);
	assert_int_equal(key_of("a.c", "f();\n//@\n"), 0);
}

static void a_message_is_known_by_its_wording(void **state)
{
	(void)state;
	static const struct {
		const char *a, *b;
		bool is_same;
	} cases[] = {
		{ "/a/t.c:7: sum is 3, not -4", "/b/c/t.c:19: sum is 0x1f, not 2.5", true },
		{ "==12==ERROR: use at 0xbeef in T1", "==345==ERROR: use at 0x6020 in T20", true },
		{ "got \"a b\"", "got \"\"", true },
		{ "x\n  Which is: red\ny", "x\n  Which is: dark green\ny", true },
		{ "x\n  Which is: red\ny", "x\n  Which is: red\nz", false },
		{ "Assertion `a < b' failed", "Assertion `a < c' failed", false },
		{ "\"open a", "\"open b", false },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++)
		if ((td_wording_key(cases[i].a) == td_wording_key(cases[i].b)) != cases[i].is_same)
			fail_msg("case %zu", i);
}

static void any_text_has_keys_that_a_moved_line_keeps(void **state)
{
	(void)state;
	static const char bytes[] = "((())\n\n\n  \"'/*#a1;\xff";
	for (uint64_t seed = 1, round = 0; round < 3000; round++) {
		char text[80] = "\n\n";
		for (size_t i = 2; i < sizeof(text) - 1; i++)
			text[i] = bytes[random_below(&seed, sizeof(bytes) - 1)];
		text[2 + random_below(&seed, sizeof(text) - 3)] = '@';
		assert_int_equal(key_of("a.c", text), key_of("a.c", text + 2));
		assert_int_equal(td_wording_key(text), td_wording_key(text + 2));
	}
}

// Stored signatures would no longer match new ones.
static void keys_stay_as_they_are(void **state)
{
	(void)state;
	assert_int_equal(key_of("a.c", "assert(a++ == \"b\"); //@"), 0xf2887ae1098178eb);
	assert_int_equal(td_wording_key("t.c:3: no match"), 0xdaf4686948a259a1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_statement_is_known_by_its_tokens_and_its_turn),
		cmocka_unit_test(a_message_is_known_by_its_wording),
		cmocka_unit_test(any_text_has_keys_that_a_moved_line_keeps),
		cmocka_unit_test(keys_stay_as_they_are),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
