// What the targets for uploads share.
#pragma once

#include "tests/fuzz/fuzz.h"

// Calls `use` with an empty folder, which is removed afterwards.
TD_MUST_USE struct td_error *fuzz_with_spool(struct td_error *(*use)(int spool_fd,
								     struct td_bytes upload),
					     struct td_bytes upload);

// Unpacks an upload, and checks that each file listed has a clean path and its size in the spool.
TD_MUST_USE struct td_error *fuzz_unpack(struct td_bytes upload);

// Checks what td_path_clean() promises of its result.
TD_MUST_USE struct td_error *fuzz_check_clean(const char *path);
