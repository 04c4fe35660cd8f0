// From files on this machine to a validated bundle, for clients. A server never calls this.
#pragma once

#include "trace/bundle/bundle.h"

// `path` is a description, or a folder that holds one at any depth. `description` picks among
// several in a folder, or is NULL. Absolute paths, "../" and `systemPath` are followed as LLDB
// follows them; the rest is as in td_upload_read(), faults included.
//
// The bundle's keys are absolute paths: open them with td_files_in_folder() and AT_FDCWD.
TD_MUST_USE struct td_error *td_gather(const char *path, const char *description,
				       struct td_warnings *warnings, struct td_bundle *ret);
