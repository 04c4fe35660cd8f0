// Filtered lists of traces.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/record.h"

// Call it when a trace's name or tags have changed.
void td_catalog_index_labels(struct td_tx *tx, int64_t trace);

// Newest first.
void td_catalog_list_traces(struct td_tx *tx, const struct td_trace_filter *filter,
			    struct td_page *page, td_trace_visitor *visit, void *context);

// The text has `size` bytes, and no NUL follows. An error ends the scan.
typedef struct td_error *td_text_visitor(void *context, int64_t trace, const char *text,
					 size_t size);

// Visits the text that each trace has under the empty term of a kind, newest first.
void td_catalog_scan_texts(struct td_tx *tx, const struct td_trace_filter *filter, const char *kind,
			   td_text_visitor *visit, void *context);
