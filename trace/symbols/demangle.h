// From a symbol to the name that a programmer knows its function by. Thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

// Whether it looks like a symbol of C++ or Rust.
bool td_symbol_is_mangled(const char *symbol);

// A new string, without parameters, symbol version or suffixes such as ".isra.0". What cannot be
// demangled stays mangled. NULL without memory.
TD_MUST_USE char *td_symbol_demangle(const char *symbol);

// For "foo.cold" or "foo.cold.2", the length of "foo". Otherwise 0.
size_t td_symbol_cold_parent_length(const char *symbol);
