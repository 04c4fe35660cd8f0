// One page of a list, as {"KEY": [...], "nextCursor": ...}.
#pragma once

#include "api/http/request.h"
#include "store/model/record.h"

// Writes the items of a page, and sets its `next_cursor`.
typedef struct td_error *td_lister(struct td_request *request, struct td_page *page,
				   struct td_json *json);

TD_MUST_USE struct td_error *td_reply_listing(struct td_request *request, const char *key,
					      td_lister *list);
