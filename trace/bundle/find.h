// Finds the descriptions among a listing's files, by content.
#pragma once

#include "trace/bundle/files.h"
#include "trace/bundle/listing.h"

// How many of the words that mark a description are in the text, which need not be valid JSON.
TD_MUST_USE struct td_error *td_description_count_marks(struct td_bytes text, unsigned *ret);

// Whether the text starts as a JSON object does, in any encoding that a description may have.
bool td_description_may_start(struct td_bytes text);

// The files that are most like a description. All zeroes is none.
struct td_descriptions {
	TD_VEC(const struct td_entry *) entries;
	bool are_certain; // or else each has only the name trace.json, or one mark
};

// No file is read past `max_bytes`. Release `ret` even after a failure.
TD_MUST_USE struct td_error *td_descriptions_list(const struct td_listing *listing,
						  const struct td_files *files, uint64_t max_bytes,
						  struct td_descriptions *ret);
void td_descriptions_deinit(struct td_descriptions *descriptions);
