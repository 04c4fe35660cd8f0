// Values as text, much as GDB prints them.
#pragma once

#include "trace/replay/values/machine.h"

// Of a variable's entry. 0 if it is not known.
size_t td_variable_size(Dwarf_Die *variable);

// Returns false, and may have written anything, if nothing of the value is known.
bool td_variable_render(const struct td_kept_memory *memory, Dwarf_Die *variable,
			const struct td_object *object, struct td_writer *out);
