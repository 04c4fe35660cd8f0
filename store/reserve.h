// Disk space that is set aside in the data folder. Deleting a trace and starting up both write to
// the catalog, and must work on a full disk. Thread-safe.
#pragma once

// Takes as much of it as there is room for.
void td_reserve_fill(int folder_fd);
void td_reserve_release(int folder_fd);
