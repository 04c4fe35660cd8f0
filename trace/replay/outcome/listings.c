// Only data tells a test that should panic or crash from one that should not. So where a framework
// has such tests, its list of the failed ones decides.

#include "base/writer.h"
#include "trace/replay/outcome/clues.h"

#define MAX_LISTED_LINES 2000

// A TD_VEC.
struct listed_lines {
	const char **items;
	size_t count, capacity;
};

static struct td_error *make_pattern(const char *listing, const char *name, struct td_writer *out)
{
	for (; *listing; listing++) {
		if (*listing != '%') {
			td_write_char(out, *listing);
			continue;
		}
		listing++;
		for (const char *at = name; *at; at++)
			td_write_char(out, *at == '|' ? '?' : *at);
	}
	return td_writer_finish(out);
}

static struct td_error *is_listed(const struct listed_lines *lines, const struct td_test *test,
				  bool *ret)
{
	TD_AUTO_WRITER struct td_writer pattern = { 0 };
	TD_TRY(make_pattern(test->framework->listing, test->name, &pattern));
	*ret = false;
	for (size_t i = 0; i < lines->count && !*ret; i++)
		*ret = td_name_matches(lines->items[i], pattern.data);
	return NULL;
}

// Gives the numbers of the framework's tests that are listed.
static struct td_error *find_listed(const struct td_inquiry *inquiry,
				    const struct td_framework *framework, struct td_map *listed)
{
	TD_AUTO_WRITER struct td_writer any = { 0 };
	TD_AUTO_VEC struct listed_lines lines = { 0 };
	TD_TRY(make_pattern(framework->listing, "*", &any));
	// The list comes last.
	for (size_t i = inquiry->console.lines.count; i-- && lines.count < MAX_LISTED_LINES;)
		if (td_name_matches(inquiry->console.lines.items[i].text, any.data))
			TD_TRY(td_vec_push(&lines, inquiry->console.lines.items[i].text));
	for (uint32_t i = 0; lines.count && i < inquiry->tests->list.count; i++) {
		bool has_failed = false;
		if (inquiry->tests->list.items[i].framework == framework)
			TD_TRY(is_listed(&lines, &inquiry->tests->list.items[i], &has_failed));
		if (has_failed)
			TD_TRY(td_map_put(listed, i, true));
	}
	return NULL;
}

static struct td_error *follow_listing(struct td_inquiry *inquiry,
				       const struct td_framework *framework)
{
	const struct td_test *tests = inquiry->tests->list.items;
	TD_CLEANUP(td_map_free) struct td_map listed = { 0 }; // true until it has a clue
	TD_TRY(find_listed(inquiry, framework, &listed));
	if (!listed.count)
		return NULL;
	size_t kept = 0;
	td_vec_each (clue, &inquiry->clues) {
		if (td_map_get(&listed, clue->test) != TD_NONE)
			TD_TRY(td_map_put(&listed, clue->test, false));
		else if (clue->test != TD_NONE && tests[clue->test].framework == framework &&
			 clue->rule.kind != TD_FAILURE_SANITIZER)
			continue;
		inquiry->clues.items[kept++] = *clue;
	}
	inquiry->clues.count = kept;
	for (uint32_t i = 0; i < inquiry->tests->list.count; i++) {
		const struct td_test_range *range = tests[i].ranges.items;
		if (td_map_get(&listed, i) == true)
			TD_TRY(td_vec_push(
				&inquiry->clues,
				(struct td_clue){ &inquiry->survey.threads.items[range->thread.id],
						  range->end - 1,
						  { .fallback = "the test failed as it ended" },
						  i }));
	}
	return NULL;
}

struct td_error *td_clues_follow_listings(struct td_inquiry *inquiry)
{
	for (size_t i = 0; i < td_framework_count; i++)
		if (td_frameworks[i].listing)
			TD_TRY(follow_listing(inquiry, &td_frameworks[i]));
	return NULL;
}
