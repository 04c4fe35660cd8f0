// Build ids, as people type them.
#pragma once

#include "trace/symbols/elf.h"

// In lower-case hex, as the catalog keeps it.
struct td_build_id {
	char hex[2 * TD_BUILD_ID_MAX_BYTES + 1];
};

// Takes whole bytes of hex in either case, with or without LLDB's dashes.
bool td_build_id_parse(const char *text, struct td_build_id *ret);
