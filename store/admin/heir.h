// Whether a catalog may replace the one in a backup.
#pragma once

#include "store/catalog/sql.h"

// Fails with TD_CONFLICT unless `db` is a later state of the SQLite catalog at `path`, which may be
// of any version. `is_same` says that they are known to be of one repository.
TD_MUST_USE struct td_error *td_heir_check(struct td_db *db, const char *path, bool is_same);
