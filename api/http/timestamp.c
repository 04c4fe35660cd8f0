#include "api/http/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"

#define YEAR_10000_MS INT64_C(253402300800000)

struct td_timestamp td_format_timestamp(int64_t time_ms)
{
	struct td_timestamp out;
	struct tm utc;
	size_t length = strftime(out.text, sizeof(out.text), "%FT%T",
				 gmtime_r(&(time_t){ time_ms / 1000 }, &utc));
	snprintf(out.text + length, sizeof(out.text) - length, ".%03dZ", (int)(time_ms % 1000));
	return out;
}

void td_json_timestamp(struct td_json *json, const char *key, int64_t time_ms)
{
	td_json_string(json, key, time_ms ? td_format_timestamp(time_ms).text : NULL);
}

// Moves past one of `separators`, if there are any, and then exactly `digits` digits.
static bool read_field(const char **text, const char *separators, int digits, int max, int *ret)
{
	if (*separators && (!**text || !strchr(separators, *(*text)++)))
		return false;
	for (*ret = 0; digits && isdigit((uint8_t) * *text); digits--)
		*ret = *ret * 10 + *(*text)++ - '0';
	return !digits && *ret <= max;
}

static int read_milliseconds(const char **text)
{
	int milliseconds = 0;
	if (**text == '.' && isdigit((uint8_t)(*text)[1]))
		for (int weight = 100; isdigit((uint8_t) * ++*text); weight /= 10)
			milliseconds += (**text - '0') * weight;
	return milliseconds;
}

static bool parse_zone(const char *text, int *ret_seconds)
{
	int sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;
	if (strcasecmp(text, "Z") != 0 && (!read_field(&text, "+-", 2, 23, &hours) ||
					   !read_field(&text, ":", 2, 59, &minutes) || *text))
		return false;
	*ret_seconds = sign * (hours * 60 + minutes) * 60;
	return true;
}

bool td_parse_timestamp(const char *text, int64_t *ret_ms)
{
	struct tm tm = { 0 };
	int year, month, zone_seconds;
	if (!read_field(&text, "", 4, 9999, &year) || !read_field(&text, "-", 2, 12, &month) ||
	    !read_field(&text, "-", 2, 31, &tm.tm_mday) ||
	    !read_field(&text, "Tt ", 2, 23, &tm.tm_hour) ||
	    !read_field(&text, ":", 2, 59, &tm.tm_min) ||
	    !read_field(&text, ":", 2, 59, &tm.tm_sec))
		return false;
	int milliseconds = read_milliseconds(&text);
	if (!parse_zone(text, &zone_seconds) || !month)
		return false;
	tm.tm_year = year - 1900;
	tm.tm_mon = month - 1;
	int64_t time_ms = (timegm(&tm) - zone_seconds) * 1000 + milliseconds;
	// timegm() turns 30 February into a day of March.
	if (tm.tm_mon != month - 1 || time_ms <= 0 || time_ms >= YEAR_10000_MS)
		return false;
	*ret_ms = time_ms;
	return true;
}

bool td_parse_future(const char *text, int64_t *ret_ms)
{
	return td_parse_timestamp(text, ret_ms) && *ret_ms > td_wall_clock_ms();
}
