// One trace's code in a comparison: what is left out, and keys for the rest. A key is equal in
// both traces for the same place, wherever it was loaded and whichever build it is in.
#pragma once

#include "trace/replay/places.h"

// How a module is compared, from the most exact way to the least.
enum td_diff_way { TD_DIFF_LEFT_OUT, TD_DIFF_BY_ADDRESS, TD_DIFF_BY_LINE, TD_DIFF_BY_FUNCTION };

// Which code is compared. All zeroes stands for all but the system's libraries.
struct td_diff_scope {
	TD_VEC(const char *) modules; // only those with these base names
};

static inline void td_diff_scope_deinit(struct td_diff_scope *scope)
{
	td_vec_free(&scope->modules);
}

struct td_diff_module {
	enum td_diff_way way;
	uint64_t build; // a key for its file
	bool ran;
};

struct td_diff_line {
	uint64_t key;
	uint64_t origin; // the function and the file that it was written in
	const char *module, *function, *file;
	uint32_t line;
	bool is_own;
};

// Instructions of a block that share a key.
struct td_diff_part {
	uint64_t key; // 0 if they have no line
	uint32_t end; // the instructions of the block up to and with these
};

struct td_diff_block {
	uint64_t function_key;
	uint32_t first_part;
	uint8_t part_count; // 0 if it is left out
	bool is_by_address, is_known;
};

// Set `trace`, and leave the rest zero.
struct td_diff_code {
	struct td_trace *trace;
	TD_VEC(struct td_diff_module) modules; // as in the bundle
	TD_VEC(struct td_diff_line) lines;     // that ran in any thread, by file and line
	struct td_map line_by_key, first_line_by_origin;
	TD_VEC(uint64_t) new_keys; // for lines that an edit moved
	struct td_map new_key_by_old;
	TD_VEC(struct td_diff_block) blocks; // by number
	TD_VEC(struct td_diff_part) parts;
};

TD_MUST_USE struct td_error *td_diff_code_load(struct td_diff_code *code, struct td_trace *other,
					       const struct td_diff_scope *scope);
// Gives `lines` their final keys, once the outlines are matched.
TD_MUST_USE struct td_error *td_diff_code_key_lines(struct td_diff_code *code);
void td_diff_code_deinit(struct td_diff_code *code);

// Sets the `origin` of a line that has its file, and a `key` for the function alone.
void td_diff_line_name(struct td_diff_line *line, const char *function);
// For such a line. It counts from the first of its function, so an edit above does not move it.
uint64_t td_diff_line_key(const struct td_diff_code *code, const struct td_diff_line *line);

// Tells the lines of one trace apart, whatever it is compared with.
uint64_t td_diff_line_identity(const struct td_diff_line *line);
// For sorting by file and line.
int td_diff_line_compare(const void *a, const void *b);

// Fills in an item of `blocks`.
TD_MUST_USE struct td_error *td_diff_code_learn(struct td_diff_code *code, uint32_t block);

TD_MUST_USE static inline struct td_error *td_diff_code_block(struct td_diff_code *code,
							      uint32_t block,
							      struct td_diff_block *ret)
{
	if (TD_UNLIKELY(block >= code->blocks.count || !code->blocks.items[block].is_known))
		TD_TRY(td_diff_code_learn(code, block));
	*ret = code->blocks.items[block];
	return NULL;
}
