// Disk space that is set aside in the data folder. Starting, deleting, pinning and revoking all
// write to the catalog, and must work on a full disk. Thread-safe, also between processes.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Takes as much of it as there is room for.
void td_reserve_fill(int folder_fd);
// Whether there was one.
bool td_reserve_release(int folder_fd);

// Runs `write`. If the disk is too full for it, it runs again in the room of the reserve.
// `folder_fd` may be -1.
TD_MUST_USE struct td_error *td_reserve_run(int folder_fd, struct td_error *(*write)(void *context),
					    void *context);
