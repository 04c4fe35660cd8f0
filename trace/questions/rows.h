// Instructions as JSON or as text. What does not change between two runs of an instruction is
// rendered once, so a long listing costs little more than copying.
#pragma once

#include "trace/questions/query.h"
#include "trace/replay/cursor.h"
#include "trace/symbols/disassembler.h"

// One instruction, rendered.
struct td_rendering {
	size_t start, size; // in td_rows.text
	uint32_t heading;   // in text: what stands over a run of instructions from one line
};

struct td_rows {
	struct td_trace *trace;
	unsigned fields; // a bit for each
	bool is_text, is_array;
	enum td_syntax syntax;

	struct td_map by_block; // to the rendering of its first instruction
	TD_VEC(struct td_rendering) renderings;
	struct td_writer text, scratch;
	struct td_names headings;
	uint32_t last_heading;
	bool has_begun;
};

// Reads "format", "fields" and "syntax". Call td_rows_deinit() even after a failure.
TD_MUST_USE struct td_error *td_rows_init(struct td_rows *rows, const struct td_query *query);
void td_rows_deinit(struct td_rows *rows);

bool td_rows_need_time(const struct td_rows *rows);

// Writes the instructions of the cursor's latest block whose indexes lie in [start, end): as lines,
// or for format=json, as items of an array.
TD_MUST_USE struct td_error *td_rows_write(struct td_rows *rows, struct td_cursor *cursor,
					   const struct td_cursor_item *item, uint64_t start,
					   uint64_t end, struct td_writer *out);
