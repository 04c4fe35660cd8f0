// The stubs through which code calls into other modules, and calls ifuncs.
#pragma once

#include "trace/symbols/elf.h"

// Code that all stubs share, such as the way into the dynamic linker, has neither target.
struct td_plt_stub {
	uint64_t start, end;
	const char *symbol; // what it jumps to, or NULL; lives as long as the file
	uint64_t resolver;  // or else the address of the ifunc that chooses the target, or 0
};

struct td_plt_visitor {
	struct td_error *(*stub)(void *context, const struct td_plt_stub *stub);
	void *context;
};

// The stubs visited cover all the PLT sections.
TD_MUST_USE struct td_error *td_plt_visit(const struct td_elf *elf,
					  const struct td_plt_visitor *visitor);
