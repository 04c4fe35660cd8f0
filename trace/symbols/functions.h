// Divides a module's code into functions, without DWARF. Addresses are the file's own.
//
// Boundaries come from the symbol tables, the PLT and the unwind tables, so that stripped code
// still falls into functions, though without names. The same files always give the same numbers.
#pragma once

#include "trace/symbols/elf.h"
#include "trace/symbols/intervals.h"

// A contiguous part of one function.
struct td_function_range {
	uint64_t start, end;
	uint32_t function; // a `foo.cold` part has the number of `foo`
};

struct td_function_start {
	uint64_t entry;
	const char *symbol; // as in the file, or NULL
	bool is_stub;
	bool is_gap; // nothing describes it, so it may be many functions
};

struct td_functions;

// `debug` is a separate debug file, or NULL. Both must outlive the result.
TD_MUST_USE struct td_error *td_functions_load(struct td_elf *elf, struct td_elf *debug,
					       struct td_functions **ret);
// Makes them again, of what td_functions_start() and td_functions_find() gave. The value of a range
// is its function. The symbols must outlive the result.
TD_MUST_USE struct td_error *td_functions_assemble(const struct td_function_start *starts,
						   size_t count, const struct td_interval *ranges,
						   size_t range_count, struct td_functions **ret);
void td_functions_free(struct td_functions *functions);
TD_DEFINE_CLEANUP(struct td_functions, td_functions_free)

// Functions are numbered from 0. These four are thread-safe.
uint32_t td_functions_count(const struct td_functions *functions);
// Every address lies in exactly one range: what nothing describes is a function of its own.
struct td_function_range td_functions_find(const struct td_functions *functions, uint64_t address);
uint64_t td_functions_entry(const struct td_functions *functions, uint32_t function);
struct td_function_start td_functions_start(const struct td_functions *functions,
					    uint32_t function);

// False if the address is known to lie inside a function.
bool td_functions_may_begin_at(const struct td_functions *functions, uint64_t address);

// Whether it is part of a PLT, with a name or without.
bool td_functions_is_stub(const struct td_functions *functions, uint32_t function);

// Demangled, without parameters, symbol versions or suffixes such as ".isra.0". A PLT stub is
// "NAME@plt". NULL without a symbol. The string lives as long as `functions`. Not thread-safe.
const char *td_functions_name(struct td_functions *functions, uint32_t function);
