// From a description and the files around it to a validated bundle.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"

struct td_resolve_options {
	const struct td_listing *listing; // sorted
	const struct td_files *files;
	const char *origin; // the description's path in the listing
	// For clients, who may reach beyond the listing; NULL on a server. It is tried first with
	// each path as the description has it, and gives a key for the caller to free, or NULL.
	struct td_error *(*follow)(void *context, const char *path, char **ret_key);
	void *context;
	// With `follow`: how the keys of the files in the description's folder begin. Any other
	// file is taken only if it holds what the description says.
	const char *home;
};

// Reads the description `text`, puts keys in place of its paths, and checks the files against it.
// A module's `file` is NULL if it is not there. Fails with TD_INVALID and every fault.
TD_MUST_USE struct td_error *td_resolve(struct td_bytes text,
					const struct td_resolve_options *options,
					struct td_warnings *warnings, struct td_bundle *ret);
