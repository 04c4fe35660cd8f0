// Strict parsing of JSON that a user wrote.
#pragma once

#include "base/file.h"
#include "base/json_get.h"
#include "base/writer.h"

// Appends the text to `out`, a writer without a sink, as UTF-8 with no byte-order mark, and
// finishes it. UTF-16 is recognised with or without a mark.
TD_MUST_USE struct td_error *td_document_decode(struct td_bytes text, struct td_writer *out);

// A syntax error is TD_INVALID, with its line and column. An integer of 2^64 or more becomes a
// double, so that no reader takes it for another integer. A top-level null gives NULL.
TD_MUST_USE struct td_error *td_document_parse(struct td_bytes text, size_t max_containers,
					       struct json_object **ret);
