// From files on this machine to a validated bundle, for clients. A server never calls this.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/intake/choice.h"

// What a path on this machine turned out to mean. It begins as all zeroes.
struct td_local_recording {
	enum td_choice_kind kind;
	char *path;
};

void td_local_recording_deinit(struct td_local_recording *recording);

// `path` is a description, or a folder that holds a recording at any depth. `description` picks
// among several in a folder, or is NULL. If that recording is no bundle, `ret` stays empty.
//
// Absolute paths, "../" and `systemPath` are followed as LLDB follows them, but out of the
// description's folder only to ELF, PT or perf's records. The rest is as in td_upload_read(),
// faults included.
//
// The bundle's keys are absolute paths: open them with td_files_in_folder() and AT_FDCWD.
TD_MUST_USE struct td_error *td_gather(const char *path, const char *description,
				       struct td_warnings *warnings,
				       struct td_local_recording *ret_recording,
				       struct td_bundle *ret);

// The folder that `path` names before its last slash: absolute, without links, and with a slash at
// the end.
TD_MUST_USE struct td_error *td_real_folder_of(const char *path, char **ret);
