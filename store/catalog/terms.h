// What lists are filtered by. A trace has terms, and a term may have a text for each trace.
//
// Traces stand on shelves of 64, in order. A term has a row for each shelf where it occurs, with a
// bit for each trace, and another with their texts. So a filter reads a 64th as many rows as there
// are traces, whatever it asks and however little matches.
#pragma once

#include "base/hash.h"
#include "store/catalog/sql.h"

// These are part of the stored form.
#define TD_SHELF_TRACES 64
#define TD_MAX_TERM_BYTES 512 // a longer one is stored as its digest
#define TD_SLOT_END '\t'      // follows each trace's text; trailing traces may be left out
#define TD_TERM_STATE "state"
#define TD_TERM_MODULE "module"	  // a base name, a system path or a build id
#define TD_TERM_PARTIAL "partial" // the empty term, if the trace lacks some of its run
#define TD_TERM_OUTCOME "outcome"
#define TD_TERM_SIGNATURE "signature"
#define TD_TERM_RUN "run" // the empty term, whose text is for groups: see outcomes.h
#define TD_TERM_KEY "key"
#define TD_TERM_TAG "tag"	      // the key, a newline and the value
#define TD_TERM_LABELS "labels"	      // the empty term, whose text is for `q`
#define TD_TERM_FUNCTIONS "functions" // a page's number, whose text is the page: see functions.h

// The term as the tables have it: itself, or the text in `room`.
const char *td_stored_term(struct td_tx *tx, const char *term, struct td_digest *room);

// A NULL term adds nothing.
void td_catalog_add_term(struct td_tx *tx, int64_t trace, const char *kind, const char *term);
// The term is a short one, and `text` has no TD_SLOT_END.
void td_catalog_add_term_text(struct td_tx *tx, int64_t trace, const char *kind, const char *term,
			      const char *text);
// A NULL kind stands for all. No trace can be deleted before that.
void td_catalog_clear_terms(struct td_tx *tx, int64_t trace, const char *kind);

bool td_catalog_has_term(struct td_tx *tx, const char *kind, const char *term);
// The traces that have a short term.
uint64_t td_catalog_count_term(struct td_tx *tx, const char *kind, const char *term);
