// What the catalog says about the team's module files.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum td_module_role { TD_MODULE_EXECUTABLE, TD_MODULE_DEBUG_INFO };

// A file that came by itself, and stays even while no trace uses it.
struct td_posted_module {
	const char *build_id, *digest;
	bool has_code, has_debug_info, in_use;
	uint64_t size_bytes;
	int64_t posted_at_ms;
};

typedef struct td_error *td_posted_module_visitor(void *context,
						  const struct td_posted_module *module);
