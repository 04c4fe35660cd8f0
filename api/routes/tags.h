// Tags as a query gives them: "tag=KEY:VALUE", any number of times.
#pragma once

#include "api/http/parameter.h"
#include "store/model/record.h"

// All zeroes is an empty one.
struct td_tag_list {
	struct td_tag items[TD_MAX_TAGS];
	size_t count;
};

enum td_tag_use {
	TD_TAGS_TO_SET,
	TD_TAGS_TO_MATCH, // a KEY alone is allowed, and has a NULL value
};

// Adds "KEY:VALUE". The value is borrowed from `text`.
TD_MUST_USE struct td_error *td_tag_list_add(struct td_tag_list *list, const char *text,
					     enum td_tag_use use);
// Reads the repeated parameter "tag". Deinitialise the list even on failure.
TD_MUST_USE struct td_error *td_tag_list_read(struct td_tag_list *list, struct json_object *args,
					      enum td_tag_use use);
void td_tag_list_deinit(struct td_tag_list *list);
#define TD_AUTO_TAGS TD_CLEANUP(td_tag_list_deinit)
