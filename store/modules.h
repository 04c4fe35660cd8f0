// The team's modules and debug files, by build id.
//
// An id is hex in either case, with or without dashes. Other text fails with TD_BAD_ARGUMENT.
#pragma once

#include "store/traces.h"

enum td_module_role { TD_MODULE_EXECUTABLE, TD_MODULE_DEBUG_INFO };

TD_MUST_USE struct td_error *td_store_has_module(struct td_store *store, const char *build_id,
						 enum td_module_role role, bool *ret);

// Fails with TD_NOT_FOUND if no stored file with that id can play the role.
TD_MUST_USE struct td_error *td_store_open_module(struct td_store *store, const char *build_id,
						  enum td_module_role role,
						  struct td_stored_file *ret);
