// The limits of record.h on what users attach to a trace. A breach is TD_BAD_ARGUMENT.
#pragma once

#include "store/model/record.h"
#include "trace/bundle/labels.h"

// The name and tag values may be NULL.
TD_MUST_USE struct td_error *td_labels_check(const char *name, const struct td_tag *tags,
					     size_t tag_count);

TD_MUST_USE struct td_error *td_tag_count_check(size_t count);

// Accepts NULL.
TD_MUST_USE struct td_error *td_idempotency_key_check(const char *key);

// The record's name and tags, as a new text for td_labels_parse().
TD_MUST_USE struct td_error *td_labels_format(const struct td_trace_record *record, char **ret);

// Gives the record the name and the tags of an upload, where it has none of its own. A breach is
// TD_INVALID here.
TD_MUST_USE struct td_error *td_labels_inherit(struct td_trace_record *record,
					       const struct td_labels *labels);

// A name within the limits, made from any text. NULL without memory.
TD_MUST_USE char *td_name_from(const char *text);

// Text that an upload brings is shortened to these in a record. Its description keeps all.
#define TD_MAX_WORD_BYTES 256	       // a host, a signal, a thread's name, a warning's code
#define TD_MAX_MESSAGE_TEXT_BYTES 2048 // a warning's detail, or a failure
