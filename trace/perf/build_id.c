#include "trace/perf/build_id.h"

#include <string.h>

#define RECORDED_DIGITS 40
#define MD5_DIGITS 32
#define XXHASH_DIGITS 16

static bool is_padding(const char *digits)
{
	return !digits[strspn(digits, "0")];
}

void td_perf_build_id_trim(char *recorded)
{
	if (strlen(recorded) != RECORDED_DIGITS)
		return;
	if (is_padding(recorded + XXHASH_DIGITS))
		recorded[XXHASH_DIGITS] = '\0';
	else if (is_padding(recorded + MD5_DIGITS))
		recorded[MD5_DIGITS] = '\0';
}

bool td_perf_build_id_fits(const char *recorded, const char *actual)
{
	size_t same = 0;
	while (recorded[same] && recorded[same] == actual[same])
		same++;
	return (same == RECORDED_DIGITS && !recorded[same]) ||
	       (same && is_padding(recorded + same) && is_padding(actual + same));
}
