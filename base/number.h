// Strict number parsing: the whole text must be the number, and it must fit.
// Each function returns false otherwise, and leaves *ret alone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Digits only, in base 2 to 16.
bool td_parse_u64(const char *text, unsigned base, uint64_t *ret);
// Decimal, with an optional minus sign.
bool td_parse_i64(const char *text, int64_t *ret);
// "4096", "64K", "1.5 GiB". Units are powers of 1024, in either case.
bool td_parse_size(const char *text, uint64_t *ret_bytes);
// "90" (seconds), "250ms", "1.5s", "10m", "12h", "30d".
bool td_parse_duration(const char *text, uint64_t *ret_ms);
// For values whose slip deletes data. These two need a unit, and "6M" is no time: it may mean
// months.
bool td_parse_quota(const char *text, uint64_t *ret_bytes);
bool td_parse_lifetime(const char *text, uint64_t *ret_ms);

struct td_size_text {
	char text[16];
};

// For people: "512 B", "1.5 MiB".
struct td_size_text td_format_size(uint64_t bytes);

struct td_duration_text {
	char text[24];
};

// Exact, in the largest unit that fits: "30d", "90min", "250ms".
struct td_duration_text td_format_duration(uint64_t ms);
