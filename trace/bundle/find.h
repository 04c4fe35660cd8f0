// Finds the description among a listing's files, by content.
#pragma once

#include "trace/bundle/files.h"
#include "trace/bundle/listing.h"

// How many of the words that mark a description are in the text, which need not be valid JSON.
TD_MUST_USE struct td_error *td_description_count_marks(struct td_bytes text, unsigned *ret);

// Whether the text starts as a JSON object does, in any encoding that a description may have.
bool td_description_may_start(struct td_bytes text);

// `wanted` is the path of the one to use, or NULL. Finding none or several is TD_INVALID. No file
// is read past `max_bytes`.
TD_MUST_USE struct td_error *td_description_find(const struct td_listing *listing,
						 const struct td_files *files, const char *wanted,
						 uint64_t max_bytes, const struct td_entry **ret);
