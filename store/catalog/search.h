// Filtered lists of traces, and the tables that make them quick.
#pragma once

#include "store/catalog/sql.h"
#include "store/record.h"

// Kinds of term. They are stored.
#define TD_TERM_STATE "state"
#define TD_TERM_MODULE "module" // a base name, a system path or a build id
#define TD_TERM_KEY "key"
#define TD_TERM_TAG "tag" // the key, a newline and the value

// A NULL term adds nothing.
void td_catalog_add_term(struct td_tx *tx, int64_t trace, const char *kind, const char *term);
void td_catalog_clear_terms(struct td_tx *tx, int64_t trace, const char *kind);

// Call it when a trace's name or tags have changed.
void td_catalog_index_labels(struct td_tx *tx, int64_t trace);

// Newest first.
void td_catalog_list_traces(struct td_tx *tx, const struct td_trace_filter *filter,
			    struct td_page *page, td_trace_visitor *visit, void *context);
