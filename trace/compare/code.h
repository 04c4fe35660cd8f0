// One trace's code in a comparison: what is left out, and keys for the rest. A key is equal in
// both traces for the same place, wherever it was loaded and whichever build it is in.
#pragma once

#include "trace/compare/keys.h"
#include "trace/compare/scope.h"

// How a module is compared, from the most exact way to the least.
enum td_diff_way { TD_DIFF_LEFT_OUT, TD_DIFF_BY_ADDRESS, TD_DIFF_BY_LINE, TD_DIFF_BY_FUNCTION };

struct td_diff_module {
	enum td_diff_way way;
	uint64_t build; // a key for its file
	bool ran;
};

struct td_diff_line {
	uint64_t key;
	const char *module, *function, *file;
	uint32_t line;
	bool is_own;
};

// What a line stands for in both runs.
struct td_line_match {
	uint64_t key;
	bool is_edited; // or, without the source, it may have been
};

// A function that ran code which is compared. That may be only code that was inlined into it.
struct td_diff_function {
	uint32_t module;
	uint64_t entry; // the file's own address
	uint64_t key;	// of its name; that of its address only if it has none
	// The same, or that of the first compared function that was inlined into it.
	uint64_t own_key;
	bool is_compared; // itself
	bool has_lines;
};

// A source position, as far as it is compared.
struct td_diff_position {
	const char *file; // of the innermost frame that is compared; NULL if none is
	uint32_t line;
	bool is_innermost;
	uint64_t outermost; // a key for the function of the outermost such frame, if it is inlined
};

// Set `trace` and `scope`, and leave the rest zero.
struct td_diff_code {
	struct td_trace *trace;
	const struct td_diff_scope *scope;
	struct td_replay_threads threads;      // by id
	TD_VEC(struct td_diff_module) modules; // as in the bundle
	TD_VEC(struct td_diff_function) functions;
	struct td_map function_by_place, own_keys;
	TD_VEC(struct td_diff_line) lines; // that ran in any thread, by file and line
	struct td_map line_by_key;

	// Between two builds, td_lines_match() fills in these.
	TD_VEC(struct td_line_match) matches;
	struct td_map match_by_line;
	struct td_map outline; // the lines with code in each function, whether they ran or not

	TD_VEC(struct td_diff_position) callers;
	struct td_map caller_by_inlining;
	struct td_map inlined; // for each inlining, the functions in its chain

	// For detour.h, once it needs them.
	TD_VEC(bool) compared_blocks; // by position in the index
	struct td_map compared_zones; // whether each has one of those
};

TD_MUST_USE struct td_error *td_diff_code_load(struct td_diff_code *code, struct td_trace *other);
// Gives `lines` their keys, once they are matched.
TD_MUST_USE struct td_error *td_diff_code_key_lines(struct td_diff_code *code);
void td_diff_code_deinit(struct td_diff_code *code);

// NULL if none of its code is compared.
const struct td_diff_function *td_diff_code_function(const struct td_diff_code *code,
						     uint32_t module, uint64_t entry);

struct td_place;
TD_MUST_USE struct td_error *td_diff_code_position(struct td_diff_code *code, uint32_t module,
						   const struct td_place *place,
						   struct td_diff_position *ret);

// Tells the lines of one trace apart, whatever it is compared with.
static inline uint64_t td_line_identity(uint64_t file_key, uint32_t line)
{
	return td_key_mix(file_key, line);
}

struct td_line_match td_diff_code_match(const struct td_diff_code *code, uint64_t identity);

// For sorting by file and line.
int td_diff_line_compare(const void *a, const void *b);
