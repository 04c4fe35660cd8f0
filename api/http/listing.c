#include "api/http/listing.h"

#include "api/http/reply.h"
#include "base/paging.h"

#define DEFAULT_PAGE_ITEMS 1000

struct td_error *td_reply_listing(struct td_request *request, const char *key, td_lister *list)
{
	struct td_page page = { .limit = td_get_u64(request->args, "limit", DEFAULT_PAGE_ITEMS) };
	TD_TRY(td_read_page_cursor(request->args, INT64_MAX, &page.cursor));

	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, key);
	TD_TRY(list(request, &page, &json));
	td_json_end_array(&json);
	if (page.next_cursor)
		td_json_wide(&json, "nextCursor", page.next_cursor);
	else
		td_json_null(&json, "nextCursor");
	if (page.caveat)
		td_json_string(&json, "caveat", page.caveat);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}
