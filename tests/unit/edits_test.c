// The line diff between the sources of two runs.
#include <string.h>

#include "tests/unit/kit/check.h"
#include "trace/compare/edits.h"
#include "trace/compare/subsequence.h"

#define MOST 40

static void check_subsequence(struct td_keys a, struct td_keys b, uint32_t at_least)
{
	TD_AUTO_FREE uint32_t *partners = calloc(a.count + 1, sizeof(*partners));
	assert_ok(td_subsequence_find(a, b, partners));
	uint32_t length = 0;
	for (uint32_t i = 0, next = 0; i < a.count; i++) {
		if (partners[i] == TD_NONE)
			continue;
		assert_in_range(partners[i], next, b.count - 1);
		assert_int_equal(a.items[i], b.items[partners[i]]);
		next = partners[i] + 1;
		length++;
	}
	assert_true(length >= at_least);
}

static void short_lists_get_a_longest_subsequence(void **state)
{
	(void)state;
	for (uint64_t seed = 1, round = 0; round < 2000; round++) {
		uint64_t a[MOST], b[MOST], kinds = 1 + random_below(&seed, 8);
		uint32_t n = (uint32_t)random_below(&seed, MOST);
		uint32_t m = (uint32_t)random_below(&seed, MOST);
		uint32_t best[MOST][MOST] = { 0 };
		for (uint32_t i = 0; i < MOST; i++) {
			a[i] = random_below(&seed, kinds);
			b[i] = random_below(&seed, kinds);
		}
		for (uint32_t i = 0; i < n; i++) {
			for (uint32_t j = 0; j < m; j++)
				best[i + 1][j + 1] = a[i] == b[j] ?
							     best[i][j] + 1 :
							     TD_MAX(best[i][j + 1], best[i + 1][j]);
		}
		check_subsequence((struct td_keys){ a, n }, (struct td_keys){ b, m }, best[n][m]);
	}
}

static void long_lists_keep_what_was_not_edited(void **state)
{
	(void)state;
	enum { COUNT = 20000 };
	static uint64_t a[COUNT], b[COUNT];
	uint64_t seed = 2;
	for (uint64_t rarity = 1; rarity < 20; rarity += 6) {
		uint32_t kept = 0;
		for (uint32_t i = 0; i < COUNT; i++) {
			a[i] = one_in(&seed, 2) ? i : random_below(&seed, 3);
			b[i] = one_in(&seed, rarity) ? COUNT + i : a[i];
			kept += a[i] == b[i];
		}
		check_subsequence((struct td_keys){ a, COUNT }, (struct td_keys){ b, COUNT }, kept);
	}
}

struct versions {
	struct td_source_text texts[2];
	struct td_edits edits;
};

static void versions_deinit(struct versions *versions)
{
	td_edits_deinit(&versions->edits);
	td_vec_free(&versions->texts[0].lines);
	td_vec_free(&versions->texts[1].lines);
}

static void add_lines(struct td_source_text *text, const char *at)
{
	while (*at) {
		size_t size = strcspn(at, "\n");
		assert_ok(
			td_vec_push(&text->lines, (struct td_bytes){ (const uint8_t *)at, size }));
		at += size + !!at[size];
	}
}

static const struct td_edits *compare(struct versions *versions, const char *file)
{
	versions->edits = (struct td_edits){ .here = { file, &versions->texts[0] },
					     .there = { file, &versions->texts[1] } };
	assert_ok(td_edits_compare(&versions->edits));
	return &versions->edits;
}

static void only_code_counts_as_a_change(void **state)
{
	(void)state;
	// A mark for each line here: `c` is changed, `d` follows a deletion.
	static const struct {
		const char *file, *here, *there, *marks;
	} cases[] = {
		{ "a.c", "a;\n// new\nb; /* x */", "a;\n  b;", "..." },
		{ "a.c", "f(a,\n  b);", "f(a, b);", ".." },
		{ "a.c", "/* a\nb */ c;", "/* a\nB */ c;", ".." },
		{ "a.c", "a;\n\nc;", "a;\nb;\n\nc;", ".d." },
		{ "a.c", "a;\nB; // x\nc;", "a;\nb;\nc;", ".c." },
		{ "a.c", "s = \"\\\"// a\";", "s = \"\\\"// b\";", "c" },
		{ "a.c", "s = \"a b\";", "s = \"a  b\";", "c" },
		{ "a.c", "c = '\"'; // a", "c = '\"'; // b", "." },
		{ "a.c", "a - -b;", "a--b;", "c" },
		{ "a.cc", "n = 1'000; // a", "n = 1'000; // b", "." },
		{ "a.cc", "R\"x(\n)\" // a\n)x\"; // a", "R\"x(\n)\" // b\n)x\"; // b", ".c." },
		{ "a.rs", "/* /* */ a */ x", "/* /* */ b */ x", "." },
		{ "a.rs", "f(&'a x); // a", "f(&'a x); // b", "." },
		{ "a.rs", "r#\"\"// a\"#\n// a", "r#\"\"// b\"#\n// b", "c." },
		{ "a.go", "`\n// a\n` // a", "`\n// b\n` // b", ".c." },
		{ "a.py", "x = a // 2", "x = a // 3", "c" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(versions_deinit) struct versions versions = { 0 };
		add_lines(&versions.texts[0], cases[i].here);
		add_lines(&versions.texts[1], cases[i].there);
		const struct td_edits *edits = compare(&versions, cases[i].file);
		char marks[8] = "", *mark = marks;
		td_vec_each (line, &edits->here.lines)
			*mark++ = line->is_changed ? 'c' : '.';
		td_vec_each (hunk, &edits->hunks)
			if (hunk->changes_code && !hunk->here_count)
				marks[hunk->here_start - 1] = 'd';
		assert_string_equal(marks, cases[i].marks);
		assert_int_equal(edits->changes_code, strpbrk(marks, "cd") != NULL);
	}
}

// Outside the hunks the texts are equal, and the two maps of lines are each other's reverse.
static void check_hunks(const struct td_edits *edits)
{
	const struct td_hunk *hunk = edits->hunks.items;
	size_t left = edits->hunks.count;
	uint32_t a = 1, b = 1;
	while (left || a <= edits->here.lines.count) {
		if (left && hunk->here_start == a) {
			assert_int_equal(hunk->there_start, b);
			for (; a < hunk->here_start + hunk->here_count; a++)
				assert_true(hunk->changes_code ||
					    !td_edited_line(&edits->here, a).is_changed);
			b += hunk++->there_count;
			left--;
			continue;
		}
		assert_int_equal(td_edited_line(&edits->here, a).other, b);
		assert_int_equal(td_edited_line(&edits->there, b).other, a);
		struct td_bytes x = td_source_text_line(edits->here.text, a++);
		struct td_bytes y = td_source_text_line(edits->there.text, b++);
		assert_int_equal(x.size, y.size);
		assert_memory_equal(x.data, y.data, x.size);
	}
	assert_int_equal(b, edits->there.lines.count + 1);
}

static void hunks_turn_one_text_into_the_other(void **state)
{
	(void)state;
	// Three spellings of each piece of code. The last is none.
	static const char *const pieces[][3] = { { "a = 1;", "\ta=1;", "a = 1; // one" },
						 { "f(b);", "f( b );", "/* f */ f(b);" },
						 { "}", " }", "} // end" },
						 { "\n", "// note", "/*\n x;\n*/" } };
	for (uint64_t seed = 3, round = 0; round < 2000; round++) {
		TD_CLEANUP(versions_deinit) struct versions versions = { 0 };
		int excess = 0; // of code here
		bool may_edit = one_in(&seed, 2);
		for (uint64_t n = random_below(&seed, MOST); n; n--) {
			uint64_t piece = random_below(&seed, TD_COUNT(pieces));
			bool is_code = piece < TD_COUNT(pieces) - 1;
			for (int side = 0; side < 2; side++) {
				if ((may_edit || !is_code) && one_in(&seed, 6))
					continue;
				add_lines(&versions.texts[side],
					  pieces[piece][random_below(&seed, 3)]);
				excess += is_code * (side ? -1 : 1);
			}
		}
		const struct td_edits *edits = compare(&versions, "a.c");
		check_hunks(edits);
		if (excess || !may_edit)
			assert_int_equal(edits->changes_code, may_edit);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_lists_get_a_longest_subsequence),
		cmocka_unit_test(long_lists_keep_what_was_not_edited),
		cmocka_unit_test(only_code_counts_as_a_change),
		cmocka_unit_test(hunks_turn_one_text_into_the_other),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
