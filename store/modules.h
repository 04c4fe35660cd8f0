// The team's modules and debug files, by build id.
//
// An id is hex in either case, with or without dashes. Other text fails with TD_BAD_ARGUMENT.
#pragma once

#include "store/model/module.h"
#include "store/traces.h"

// Whether a trace that came now without such a file would get a sound one. Unless `digest` is NULL,
// it must be that very file.
TD_MUST_USE struct td_error *td_store_has_module(struct td_store *store, const char *build_id,
						 enum td_module_role role,
						 const struct td_digest *digest, bool *ret);

// Fails with TD_NOT_FOUND if no stored file with that id can play the role.
TD_MUST_USE struct td_error *td_store_open_module(struct td_store *store, const char *build_id,
						  enum td_module_role role,
						  struct td_stored_file *ret);

// Newest first.
TD_MUST_USE struct td_error *td_store_list_posted_modules(struct td_store *store,
							  struct td_page *page,
							  td_posted_module_visitor *visit,
							  void *context);

// Traces that use the posted files keep them. Fails with TD_NOT_FOUND if none has that id.
TD_MUST_USE struct td_error *td_store_delete_module(struct td_store *store, const char *build_id);
