// What a data folder holds.
#pragma once

#include "store/catalog/sql.h"

#define TD_LOCK_NAME "lock"
#define TD_CATALOG_NAME "catalog.sqlite"
#define TD_BLOBS_NAME "blobs"
#define TD_SPOOL_NAME "spool"

bool td_layout_holds(int folder_fd, const char *name);

// Fails with TD_CONFLICT if the folder has files of our names that are someone else's.
TD_MUST_USE struct td_error *td_layout_check(int folder_fd);

// Creates or migrates it as need be. `folder` is the path of `folder_fd`. The caller closes *ret
// even on failure.
TD_MUST_USE struct td_error *td_layout_open_catalog(int folder_fd, const char *folder,
						    struct td_db **ret);
