// The team's module files by build id, and the modules of each trace.
//
// Whatever order they arrive in, a trace uses the code and the debug information that the store has
// for its build ids. What it has already is never replaced, except by td_catalog_attach_module().
// A build id is only a claim, so a confined uploader's file is not given to the traces that others
// have stored, and is chosen only where nobody else has sent one.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/module.h"
#include "store/model/record.h"
#include "store/model/uploader.h"
#include "store/worker/protocol/facts.h"
#include "trace/index/build.h"

struct td_module_file {
	const char *build_id;
	struct td_digest digest;
	bool has_code, has_debug_info;
	bool kept; // even while no trace uses it
};

// Queues the traces that lacked the file for indexing, and gives their number.
uint64_t td_catalog_add_module_file(struct td_tx *tx, const struct td_module_file *file,
				    const struct td_uploader *uploader);

// Gives the file to the module that a trace has at `system_path`, and queues the trace if that
// changes it. Fails with TD_NOT_FOUND for no such module, or TD_INVALID if it has another build id.
bool td_catalog_attach_module(struct td_tx *tx, int64_t trace, const char *system_path,
			      const struct td_module_file *file);

// Lists a new trace's modules, shares their files with the team, and fills in what they lack.
void td_catalog_add_trace_modules(struct td_tx *tx, int64_t trace,
				  const struct td_upload_module *modules, size_t count,
				  const struct td_uploader *uploader);

// Lists those that a dump's index asks for. Queues the trace again if the store has a file for one.
void td_catalog_add_wanted(struct td_tx *tx, int64_t trace, const struct td_index_summary *summary);

// `build_id` may be NULL.
bool td_catalog_find_module_file(struct td_tx *tx, const char *build_id, enum td_module_role role,
				 struct td_digest *ret);

// Fails with TD_NOT_FOUND unless the trace has a module there.
void td_catalog_require_module(struct td_tx *tx, int64_t trace, const char *system_path);

void td_catalog_list_modules(struct td_tx *tx, int64_t trace, struct td_page *page,
			     td_module_visitor *visit, void *context);

void td_catalog_list_posted_modules(struct td_tx *tx, struct td_page *page,
				    td_posted_module_visitor *visit, void *context);

struct td_module_fills {
	TD_VEC(struct td_module_fill) list;
};

// The files that a trace's modules have now.
void td_catalog_read_fills(struct td_tx *tx, int64_t trace, struct td_module_fills *ret);
