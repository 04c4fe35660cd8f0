#include "api/http/range.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

// Moves past a number, if there is one. One that overflows is past the end of any file.
static bool read_number(const char **text, uint64_t *ret)
{
	size_t digits = strspn(*text, "0123456789");
	if (digits)
		*ret = strtoull(*text, NULL, 10);
	*text += digits;
	return digits;
}

struct td_range td_range_parse(const char *header, uint64_t size)
{
	const struct td_range whole = { TD_RANGE_WHOLE, 0, size };
	if (!header || strncasecmp(header, "bytes=", strlen("bytes=")) != 0)
		return whole;
	const char *at = header + strlen("bytes=");
	uint64_t first = 0, last = UINT64_MAX;
	bool has_first = read_number(&at, &first);
	if (*at++ != '-')
		return whole;
	bool has_last = read_number(&at, &last);
	if (at[strspn(at, " \t")] || (!has_first && !has_last) || last < first)
		return whole;

	if (!has_first) {
		first = size - TD_MIN(last, size);
		last = UINT64_MAX;
	}
	if (first >= size)
		return (struct td_range){ TD_RANGE_UNSATISFIABLE };
	return (struct td_range){ TD_RANGE_PART, first, TD_MIN(last, size - 1) - first + 1 };
}
