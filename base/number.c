#include "base/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

struct unit {
	const char *name;
	uint64_t scale;
};

// Reads as many digits as there are. Returns what follows them, or NULL for none or too many.
static const char *read_digits(const char *text, unsigned base, uint64_t *ret)
{
	uint64_t value = 0;
	const char *at = text;
	for (; isxdigit((uint8_t)*at); at++) {
		unsigned digit =
			(unsigned)(*at <= '9' ? *at - '0' : tolower((uint8_t)*at) - 'a' + 10);
		if (digit >= base)
			break;
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return NULL;
	}
	*ret = value;
	return at > text ? at : NULL;
}

bool td_parse_u64(const char *text, unsigned base, uint64_t *ret)
{
	uint64_t value;
	const char *rest = read_digits(text, base, &value);
	if (!rest || *rest)
		return false;
	*ret = value;
	return true;
}

bool td_parse_i64(const char *text, int64_t *ret)
{
	bool negative = *text == '-';
	uint64_t magnitude;
	if (!td_parse_u64(text + negative, 10, &magnitude) ||
	    magnitude > (uint64_t)INT64_MAX + negative)
		return false;
	*ret = (int64_t)(negative ? -magnitude : magnitude);
	return true;
}

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *ret)
{
	uint64_t whole, fraction = 0, denominator = 1;
	const char *rest = read_digits(text, 10, &whole);
	if (rest && *rest == '.') {
		const char *digits = rest + 1;
		rest = read_digits(digits, 10, &fraction);
		if (!rest || rest - digits > 6)
			return false;
		for (; digits < rest; digits++)
			denominator *= 10;
	}
	if (!rest)
		return false;
	if (*rest == ' ' && rest[1]) // one space may precede the unit
		rest++;
	for (; units->name; units++) {
		if (strcasecmp(rest, units->name) != 0)
			continue;
		uint64_t value;
		// "1.5" bytes means nothing, and "1.000" may mean a thousand.
		if ((denominator > 1 && units->scale == 1) ||
		    __builtin_mul_overflow(whole, units->scale, &value) ||
		    __builtin_add_overflow(value, fraction * units->scale / denominator, &value))
			return false;
		*ret = value;
		return true;
	}
	return false;
}

bool td_parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = {
		{ "", 1 },
		{ "b", 1 },
		{ "k", 1ULL << 10 },
		{ "kb", 1ULL << 10 },
		{ "kib", 1ULL << 10 },
		{ "m", 1ULL << 20 },
		{ "mb", 1ULL << 20 },
		{ "mib", 1ULL << 20 },
		{ "g", 1ULL << 30 },
		{ "gb", 1ULL << 30 },
		{ "gib", 1ULL << 30 },
		{ "t", 1ULL << 40 },
		{ "tb", 1ULL << 40 },
		{ "tib", 1ULL << 40 },
		{ NULL, 0 },
	};
	return parse_quantity(text, units, ret_bytes);
}

static const struct unit time_units[] = {
	{ "ms", 1 },	  { "", 1000 },	    { "s", 1000 },     { "m", 60000 },
	{ "min", 60000 }, { "h", 3600000 }, { "d", 86400000 }, { NULL, 0 },
};

bool td_parse_duration(const char *text, uint64_t *ret_ms)
{
	return parse_quantity(text, time_units, ret_ms);
}

static const char *unit_of(const char *text)
{
	return text + strspn(text, "0123456789. ");
}

bool td_parse_quota(const char *text, uint64_t *ret_bytes)
{
	return *unit_of(text) && td_parse_size(text, ret_bytes);
}

bool td_parse_lifetime(const char *text, uint64_t *ret_ms)
{
	const char *unit = unit_of(text);
	return *unit && strcmp(unit, "M") != 0 && td_parse_duration(text, ret_ms);
}

struct td_duration_text td_format_duration(uint64_t ms)
{
	const struct unit *best = time_units;
	for (const struct unit *unit = time_units; unit->name; unit++)
		if (ms % unit->scale == 0)
			best = unit;
	struct td_duration_text duration;
	snprintf(duration.text, sizeof(duration.text), "%" PRIu64 "%s", ms / best->scale,
		 best->name);
	return duration;
}

struct td_size_text td_format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1024; unit++)
		value /= 1024;
	struct td_size_text size;
	bool whole = value == (double)(uint64_t)value;
	snprintf(size.text, sizeof(size.text), "%.*f %s", !whole, value, names[unit]);
	return size;
}
