// The texts and the code of an unknown harness. Patterns match as the C library's do.
#include <fnmatch.h>

#include "tests/fuzz/fuzz.h"
#include "trace/replay/harness/console.h"
#include "trace/replay/harness/sites.h"

#define MAX_PATTERN_BYTES 12

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const seeds[] = { "*ok*\tnot ok %d - %s\n",
					     "a?c*\t%s:%-4d: 100%% FAILED",
					     "*.c:*\t\033[31m%lu tests failed\033[0m a.c:12",
					     "\t\x48\x8d\x3d\x10\x20\x30\x40\x31\xf6\xff\x05" };
	td_write_text(out, seeds[number % TD_COUNT(seeds)]);
	return NULL;
}

// A pattern, a tab and a text.
struct td_error *fuzz_one(struct td_bytes input)
{
	if (!input.size)
		return NULL;
	struct td_operands operands = { 0 };
	td_operands_follow(&operands, input, 0x1000);
	FUZZ_CHECK(operands.instructions <= input.size);

	TD_AUTO_FREE char *pattern = NULL;
	TD_TRY_ALLOC(pattern, strndup((const char *)input.data, input.size));
	char *text = strchr(pattern, '\t');
	if (!text)
		return NULL;
	*text++ = '\0';
	if (strlen(pattern) <= MAX_PATTERN_BYTES && !strpbrk(pattern, "[|"))
		FUZZ_CHECK(td_name_matches(text, pattern) == !fnmatch(pattern, text, FNM_NOESCAPE));
	FUZZ_CHECK(!td_text_names_place(text, "a.c", 12) || strstr(text, "a.c"));
	TD_AUTO_WRITER struct td_writer said = { 0 };
	td_site_render(&(struct td_site){ .wording = td_wording_of(text),
					  .text = text,
					  .texts = { text, pattern } },
		       &said);
	return td_writer_finish(&said);
}
