// A URL's query, and the small grammars of requests: byte ranges and times.
#include "api/http/parameter.h"
#include "api/http/range.h"
#include "api/http/timestamp.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

static const struct td_parameter table[] = {
	{ "q", TD_STRING },
	{ "tag", TD_STRING, .repeated = true },
	{ "limit", TD_INTEGER, 1, 1000 },
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX, .repeated = true },
	{ "raw", TD_BOOLEAN },
	{ "order", TD_ENUM, .choices = TD_CHOICES("up", "down") },
	{ 0 },
};

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const seeds[] = {
		"q=caf%C3%A9&tag=a:b&tag=&&limit=1000",
		"at=-9223372036854775808&at=9223372036854775807&raw&order=down",
		"q=2024-02-29T23:59:59.125%2B01:30&raw=True",
		"q=bytes=10-18446744073709551615",
		"q=bytes=-5",
	};
	td_write_text(out, seeds[number % TD_COUNT(seeds)]);
	return NULL;
}

static struct td_error *check_text(const char *text)
{
	for (const char *at = text; *at; at += td_utf8_length(at))
		FUZZ_CHECK(td_utf8_length(at));
	for (uint64_t size = 0; size <= 100; size += 50) {
		struct td_range range = td_range_parse(text, size);
		FUZZ_CHECK(range.kind != TD_RANGE_PART || (range.length && range.offset < size &&
							   range.length <= size - range.offset));
	}
	int64_t time_ms;
	FUZZ_CHECK(!td_parse_timestamp(text, &time_ms) || time_ms > 0);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_FREE char *query = NULL;
	TD_TRY_ALLOC(query, strndup((const char *)input.data, input.size));
	TD_AUTO_JSON struct json_object *args = json_object_new_object();
	for (char *rest = query, *value; (value = strsep(&rest, "&"));) {
		const char *name = strsep(&value, "=");
		TD_TRY(td_parameter_add(table, name, value, args));
	}
	struct json_object *limit = td_get_member(args, "limit", json_type_int);
	FUZZ_CHECK(!limit ||
		   (json_object_get_int64(limit) >= 1 && json_object_get_int64(limit) <= 1000));
	return check_text(td_get_string(args, "q") ?: "");
}
