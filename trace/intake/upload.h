// From the bytes of an upload to a validated trace, of whatever kind.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/kernel/input.h"

struct td_upload_options {
	const char *description;       // the path of the one to use among several, or NULL
	bool description_may_be_alone; // accept a bare trace.json, and skip the checks on files
	uint64_t max_unpacked_bytes;
	uint64_t max_files;
	uint64_t max_description_bytes;
};

// A PT recording, unless `kernel` has a format: then `bundle` has only labels.
// All zeroes is an empty one.
struct td_upload {
	struct td_bundle bundle;
	struct td_kernel_input kernel;
};

void td_upload_deinit(struct td_upload *upload);

// The limits that apply unless an operator sets others.
struct td_upload_options td_upload_defaults(void);

// Reads `input_fd` (it may be a pipe) to its end, recognises the format by content, and unpacks the
// files into the empty folder `spool_fd`. Each file is named by its SHA-256 digest, which is its
// key in the trace. They are not synced, but their write-back has begun. Other files may remain
// there.
//
// A module's `file` is NULL if the upload lacks it; that is for the caller to report, as it may
// have the module. `warnings` gets what else deserves one.
//
// Fails with TD_UNRECOGNISED, TD_TOO_LARGE, TD_NO_SPACE, TD_NEEDS_CHOICE, or TD_INVALID with every
// fault. Release `ret` even then.
TD_MUST_USE struct td_error *td_upload_read(int input_fd, int spool_fd,
					    const struct td_upload_options *options,
					    struct td_warnings *warnings, struct td_upload *ret);
