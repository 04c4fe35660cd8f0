// One compilation unit's table in .debug_line, versions 2 to 5.
#pragma once

#include "trace/symbols/intervals.h"
#include "trace/symbols/scan.h"

// Decompressed. Those that the file lacks are empty.
struct td_line_sections {
	struct td_bytes line, line_str, str;
};

struct td_line_row {
	uint64_t start, end;
	uint64_t file;
	uint32_t line; // 0 for code that has none
};

struct td_line_row_visitor {
	struct td_error *(*row)(void *context, const struct td_line_row *row);
	void *context;
};

struct td_line_table;

// `folder` is the unit's compilation folder, or NULL. It and the sections' bytes must outlive the
// table.
TD_MUST_USE struct td_error *td_line_table_open(const struct td_line_sections *sections,
						uint64_t offset, const char *folder,
						struct td_line_table **ret);
void td_line_table_close(struct td_line_table *table);
TD_DEFINE_CLEANUP(struct td_line_table, td_line_table_close)

// Gives a file's whole path, which lives as long as the table, or NULL if it has no such file.
TD_MUST_USE struct td_error *td_line_table_path(struct td_line_table *table, uint64_t file,
						const char **ret);

// Files are numbered below this.
uint64_t td_line_table_file_count(const struct td_line_table *table);
// The 16 bytes of a file's checksum, or NULL.
const uint8_t *td_line_table_md5(const struct td_line_table *table, uint64_t file);

// Visits the rows of the sequences that start in `code`. The linker discarded the others.
TD_MUST_USE struct td_error *td_line_table_visit(const struct td_line_table *table,
						 const struct td_intervals *code,
						 const struct td_line_row_visitor *visitor);
