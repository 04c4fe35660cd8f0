// The kernel's code in a perf.data: where a vmlinux lies, and what `perf record --kcore` copied.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"

// By the path that perf gives them.
bool td_perf_is_kernel(const struct td_module *module);
bool td_perf_is_kernel_module(const struct td_module *module);

// The path to look for: "vmlinux" for the kernel, which perf names by no file.
const char *td_perf_file_name(const struct td_module *module);

// One warning for all that have no file: there may be hundreds.
TD_MUST_USE struct td_error *td_perf_warn_of_kernel_modules(const struct td_bundle *bundle,
							    struct td_warnings *warnings);

// Turns the kernel's mappings, as perf recorded them, into the bundle's. If the listing has a kcore
// of the same boot, each module that it covers gets a file in the spool, and loses its build id.
TD_MUST_USE struct td_error *td_perf_place_kernel(struct td_bundle *bundle,
						  const struct td_listing *listing,
						  const struct td_files *files,
						  struct td_spool *spool,
						  struct td_warnings *warnings);

// Once the kernel has its file: puts the `_text` of a vmlinux where the kernel's was.
TD_MUST_USE struct td_error *td_perf_place_vmlinux(struct td_bundle *bundle,
						   const struct td_files *files);
