// The list of failures across builds.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/failure_group.h"

// The last seen first. `now_ms` ends the history.
void td_catalog_list_failures(struct td_tx *tx, const struct td_group_filter *filter,
			      int64_t now_ms, struct td_page *page, td_group_visitor *visit,
			      void *context);
