// trace.json, as the repository keeps it: LLDB's schema, with file keys in place of paths.
#pragma once

#include "base/writer.h"
#include "trace/bundle/bundle.h"

void td_description_write_stored(const struct td_bundle *bundle, struct td_writer *out);

// Gives back the bundle that was written, with its modules in the same order.
TD_MUST_USE struct td_error *td_description_read_stored(struct td_bytes text,
							struct td_bundle *ret);

// How a description that LLDB will load differs from a stored one. Each file has a path in place
// of its key, and a module without a file is kept out of LLDB's lists.
struct td_description_export {
	// `key` points into the bundle. May return NULL where the key is NULL.
	const char *(*path)(void *context, char *const *key);
	// Finds LLDB's `loadAddress` for a mapping that has a length.
	bool (*load_address)(void *context, const struct td_mapping *mapping, uint64_t *ret);
	void *context;
};

// What `kernel.file` names when the image is missing, for LLDB loads nothing without one.
#define TD_KERNEL_PLACEHOLDER "missing-kernel-image"

// Whether the exported description will name TD_KERNEL_PLACEHOLDER.
bool td_description_lacks_kernel(const struct td_bundle *bundle,
				 const struct td_description_export *export);

void td_description_write_exported(const struct td_bundle *bundle,
				   const struct td_description_export *export,
				   struct td_writer *out);
