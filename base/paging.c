#include "base/paging.h"

#include "base/number.h"

struct td_error *td_read_page_cursor(struct json_object *args, uint64_t max, uint64_t *ret)
{
	const char *cursor = td_get_string(args, "cursor") ?: "0";
	if (td_parse_u64(cursor, 10, ret) && *ret <= max)
		return NULL;
	return td_error_new(
		TD_BAD_ARGUMENT,
		"parameter \"cursor\" must be the nextCursor of an earlier page, not \"%.80s\"",
		cursor);
}
