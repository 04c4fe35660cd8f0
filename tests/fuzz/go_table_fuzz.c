// Go's table of functions and lines. One input stands for all of the table's parts.
#include "tests/fuzz/fuzz.h"
#include "trace/symbols/go_lines.h"

#define TEXT 0x1000

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	enum { FUNCTION = 12, NAME = 84, PROGRAM = 88, CALL = 96 };
	const uint32_t words[] = { 0, FUNCTION, 16 + (uint32_t)number,
				   // The function, its three programs and its four data.
				   0, NAME, 0, 0, 0, PROGRAM, PROGRAM + 4, 3, 4, 1, 4 << 24, 0, 0,
				   PROGRAM, 0, 0, 0, CALL, 'f', 0x1002, 0x04020404, 0, NAME, 20,
				   0 };
	td_write(out, words, sizeof(words));
	return NULL;
}

static struct td_error *check_range(void *context, const struct td_line_range *range)
{
	uint64_t *reached = context;
	FUZZ_CHECK(range->start >= *reached && range->end > range->start);
	FUZZ_CHECK(range->line && strlen(range->file));
	*reached = range->end;
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	const struct td_address_range wanted[] = { { TEXT, TEXT + 6 }, { TEXT + 8, UINT64_MAX } };
	for (uint64_t count = 1; count <= 4; count++) {
		const struct td_go_table table = { count, TEXT,	 input, input,	  input,
						   input, input, input, count % 2 };
		uint64_t reached = 0;
		fuzz_judge(td_go_lines_visit(&table, wanted, TD_COUNT(wanted),
					     &(struct td_line_visitor){ check_range, &reached }));
	}
	return NULL;
}
