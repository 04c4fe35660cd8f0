// What an index keeps as whole arrays, in its `arrays` table: queries read all of one, and a row
// for each item would be slow to write. The items have no padding, and are little-endian.
#pragma once

#include "trace/index/database.h"

// "blocks": every block that ran. A block that was also left early appears again, shorter.
struct td_ran_block {
	uint64_t address; // at run time
	uint64_t hits;
	uint32_t region;
	uint16_t size;
	uint8_t count, bits;
};

// "profile": one function in one thread.
struct td_profile_row {
	uint32_t thread, module;
	uint64_t entry; // the file's own address
	uint64_t calls, self_instructions;
	uint64_t total_instructions; // with what it called; recursion counts once
};

// "contexts": each thread's tree of call paths. Direct recursion stays in one context.
struct td_context_row {
	// Another context, anywhere in the array; TD_NONE at a root; or TD_LOST_CONTEXT.
	uint32_t parent;
	uint32_t row; // in "profile"
	uint64_t self_instructions;
};

// The path to this context was too deep, or the tree was full.
#define TD_LOST_CONTEXT (TD_NONE - 1)

// "covered lines": every line with code, in the compilation units in which something ran.
struct td_covered_line {
	uint64_t module;
	uint32_t file, line;
	uint64_t count;
};

// "covered functions": the functions of those units, and where they are declared.
struct td_covered_function {
	uint64_t module;
	uint32_t file, line;
	uint64_t entry; // the file's own address
};

// "omissions": one uint32_t. See omissions.h.

static inline void td_index_write_array(struct td_index_db *db, const char *name, const void *items,
					size_t size)
{
	struct td_index_row row = td_index_prepare(db, "INSERT INTO arrays VALUES (?, ?)");
	td_index_bind_text(&row, name);
	td_index_bind_blob(&row, items, size);
	td_index_finish(&row);
}
