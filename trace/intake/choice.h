// Which recording an upload or a folder stands for.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/files.h"
#include "trace/bundle/listing.h"

enum td_choice_kind {
	TD_CHOICE_BUNDLE,
	TD_CHOICE_PERF_DATA,
	TD_CHOICE_DUMP,
	TD_CHOICE_TRACE_DAT,
	TD_CHOICE_TRACEFS,
};

struct td_choice {
	enum td_choice_kind kind;
	const struct td_entry *entry; // the description, the file, or one of tracefs's buffers
	size_t name_length;	      // the bytes of its path that name the recording
};

// `wanted` is the path of the one to use or of its folder, or NULL. Finding none or several is
// TD_NEEDS_CHOICE, or TD_INVALID if there is no recording at all.
TD_MUST_USE struct td_error *td_choose(const struct td_listing *listing,
				       const struct td_files *files, const char *wanted,
				       uint64_t max_description_bytes, struct td_warnings *warnings,
				       struct td_choice *ret);

// Whether td_choose() has what it needs, without a look into archives and compressed files.
TD_MUST_USE struct td_error *td_choice_is_in_sight(const struct td_listing *listing,
						   const struct td_files *files, const char *wanted,
						   uint64_t max_description_bytes, bool *ret);

// The kind of one file. What is of no other kind is taken for a description.
TD_MUST_USE struct td_error *td_choose_file(const struct td_files *files,
					    const struct td_entry *entry, struct td_choice *ret);
