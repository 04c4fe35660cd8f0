// An index file, being written or read. Not thread-safe.
//
// The database remembers its first failure. After one, statements do nothing and give no rows, so
// callers run them without checking and ask td_index_check() at the end:
//
//     td_index_each (row, db, "SELECT path FROM files WHERE id < ?", limit)
//             puts(td_index_text(&row, 0));
//     return td_index_check(db);
//
// SQL is a string literal, and is prepared once. The arguments after it are integers.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"

struct td_index_db {
	struct sqlite3 *handle;
	struct td_bytes image; // of one that is read
	TD_VEC(struct sqlite3_stmt *) statements;
	struct td_map statement_by_key;
	struct td_error *error;
};

// Every table takes a page at least, but large ones are quicker to write and read in large pages.
enum td_page_size { TD_SMALL_PAGES = 512, TD_LARGE_PAGES = 4096 };

// Call td_index_close() even if these fail.
TD_MUST_USE struct td_error *td_index_create(struct td_index_db *db, const char *path,
					     const char *schema, enum td_page_size page_size);
// Takes over a mapped file.
TD_MUST_USE struct td_error *td_index_open(struct td_index_db *db, struct td_bytes image);
void td_index_close(struct td_index_db *db);

// Completes the file, without syncing it.
TD_MUST_USE struct td_error *td_index_commit(struct td_index_db *db);
// Returns the first failure, and forgets it.
TD_MUST_USE struct td_error *td_index_check(struct td_index_db *db);

// A statement that is running, and its current row.
struct td_index_row {
	struct td_index_db *db;
	struct sqlite3_stmt *statement; // NULL after a failure
	int bound;
	bool is_private; // its shared twin was in use
};

struct td_index_row td_index_start(struct td_index_db *db, const char *sql, const uint64_t *values,
				   size_t count);
#define td_index_prepare(db, sql, ...)                                    \
	td_index_start(db, sql, (const uint64_t[]){ 0, __VA_ARGS__ } + 1, \
		       sizeof((const uint64_t[]){ 0, __VA_ARGS__ }) / sizeof(uint64_t) - 1)

// Each binds the next parameter, and borrows its argument. `text` may be NULL.
void td_index_bind_text(struct td_index_row *row, const char *text);
void td_index_bind_blob(struct td_index_row *row, const void *data, size_t size);

bool td_index_next(struct td_index_row *row);
void td_index_end(struct td_index_row *row);
// Runs a statement that gives no rows, and ends it.
void td_index_finish(struct td_index_row *row);

#define TD_AUTO_ROW TD_CLEANUP(td_index_end)

// Declares `row`, for each row of the result in turn.
#define td_index_each(row, db, sql, ...)                                                   \
	for (TD_AUTO_ROW struct td_index_row row = td_index_prepare(db, sql, __VA_ARGS__); \
	     td_index_next(&(row));)

#define td_index_run(db, sql, ...)                                                 \
	do {                                                                       \
		struct td_index_row run_ = td_index_prepare(db, sql, __VA_ARGS__); \
		td_index_finish(&run_);                                            \
	} while (0)

// Writes rows of `width` integers each. `into` is a literal such as "INSERT INTO lines".
void td_index_insert(struct td_index_db *db, const char *into, const uint64_t *values, size_t width,
		     size_t rows);

// NULL gives 0, NULL or no bytes. Text and bytes live until the next row.
uint64_t td_index_u64(const struct td_index_row *row, int column);
uint32_t td_index_u32(const struct td_index_row *row, int column);
const char *td_index_text(const struct td_index_row *row, int column);
struct td_bytes td_index_blob(const struct td_index_row *row, int column);
// The caller frees the copy. NULL leaves `*ret` as it is.
TD_MUST_USE struct td_error *td_index_copy_text(const struct td_index_row *row, int column,
						char **ret);

// SQLite's integers are signed. This makes addresses sort as they should, and undoes itself.
static inline uint64_t td_index_address_key(uint64_t address)
{
	return address ^ (uint64_t)1 << 63;
}
