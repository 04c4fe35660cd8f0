// What a search looks for, resolved against the code that ran.
#pragma once

#include "trace/index/arrays.h"
#include "trace/replay/trace.h"

enum td_target_kind {
	TD_TARGET_FUNCTION,
	TD_TARGET_ONGOING, // a function whose entries were not kept: the thread comes back to it
	TD_TARGET_INLINED,
	TD_TARGET_LINE,
	TD_TARGET_ADDRESS,
};

// A function, a line or an address, as a person names it.
struct td_target_name {
	const char *function; // or "MODULE+0xENTRY"
	const char *file;     // without `function`: the end of a path
	uint64_t line;
	uint64_t address;   // without either: at run time or, with `module`, the file's own
	const char *module; // a base name, or NULL for all
	// May be NULL. A function that this thread ran, but is not seen to enter, is then ongoing.
	const struct td_replay_thread *ongoing_in;
};

// At the file's own addresses.
struct td_target_range {
	uint64_t start, end;
	uint32_t module;
	uint32_t copy; // never 0; the ranges of one inlined copy, or of a line, share it
};

struct td_target {
	enum td_target_kind kind;
	// Sorted and disjoint. For a function, the first byte of each that has the name.
	TD_VEC(struct td_target_range) ranges;
	TD_VEC(bool) wanted; // by position in "blocks": a match may lie in this block
	char *hint;	     // why there are no ranges, or NULL
};

// Call td_target_deinit() even after a failure.
TD_MUST_USE struct td_error *td_target_resolve(struct td_target *target, struct td_trace *trace,
					       const struct td_target_name *name);
// All code that has a source line or, with `only_own`, an own one. The same goes for releasing it.
TD_MUST_USE struct td_error *td_target_all_lines(struct td_target *target, struct td_trace *trace,
						 bool only_own);
// Each instruction that has a line and that `wants` takes. It is asked once for each run of code
// with one position, at the file's own address. The same goes for releasing it.
typedef struct td_error *td_code_filter(void *context, uint32_t module, uint64_t address,
					bool *ret);
TD_MUST_USE struct td_error *td_target_code(struct td_target *target, struct td_trace *trace,
					    td_code_filter *wants, void *context);
// Any of `count` run-time addresses, which are sorted. The same goes for releasing it.
TD_MUST_USE struct td_error *td_target_addresses(struct td_target *target, struct td_trace *trace,
						 const uint64_t *addresses, size_t count);
void td_target_deinit(struct td_target *target);

static inline bool td_target_is_function(const struct td_target *target)
{
	return target->kind == TD_TARGET_FUNCTION || target->kind == TD_TARGET_ONGOING;
}

// The `copy` of a range that overlaps `size` bytes at `address`, or 0.
uint32_t td_target_find(const struct td_target *target, uint32_t module, uint64_t address,
			uint64_t size);
