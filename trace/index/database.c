#include "trace/index/database.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "base/writer.h"

// A statement for many rows opens its table once, and finds its place there again at once.
#define MOST_ROWS_AT_ONCE 16

static bool succeeded(struct td_index_db *db, int status)
{
	if (status == SQLITE_OK || status == SQLITE_DONE || status == SQLITE_ROW)
		return true;
	if (db->error)
		return false;
	if (status == SQLITE_NOMEM)
		db->error = td_error_no_memory();
	else if (status == SQLITE_FULL || sqlite3_system_errno(db->handle) == ENOSPC)
		db->error = td_error_new(TD_NO_SPACE, "the disk has no room for the index");
	else
		db->error = td_error_new(TD_INTERNAL, "the index: %s", sqlite3_errmsg(db->handle));
	return false;
}

static void execute(struct td_index_db *db, const char *sql)
{
	if (!db->error)
		succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static bool connect_to(struct td_index_db *db, const char *path)
{
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	bool ok = succeeded(db, sqlite3_open_v2(path, &db->handle, flags, NULL));
	// A worker may not create other files.
	execute(db, "PRAGMA temp_store = MEMORY");
	return ok;
}

struct td_error *td_index_create(struct td_index_db *db, const char *path, const char *schema,
				 enum td_page_size page_size)
{
	*db = (struct td_index_db){ 0 };
	connect_to(db, path);
	char pragma[32];
	snprintf(pragma, sizeof(pragma), "PRAGMA page_size = %u", page_size);
	execute(db, pragma);
	// A file that is cut short is never used, so it needs no journal.
	execute(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
		    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -16384; BEGIN");
	execute(db, schema);
	return td_index_check(db);
}

struct td_error *td_index_open(struct td_index_db *db, struct td_bytes image)
{
	*db = (struct td_index_db){ .image = image };
	sqlite3_int64 size = (sqlite3_int64)image.size;
	if (connect_to(db, ":memory:"))
		succeeded(db, sqlite3_deserialize(db->handle, "main", (uint8_t *)image.data, size,
						  size, SQLITE_DESERIALIZE_READONLY));
	// One long transaction spares each statement its own.
	execute(db, "BEGIN");
	return td_index_check(db);
}

void td_index_close(struct td_index_db *db)
{
	td_vec_each (statement, &db->statements)
		sqlite3_finalize(*statement);
	sqlite3_close(db->handle);
	td_vec_free(&db->statements);
	td_map_free(&db->statement_by_key);
	td_file_unmap(&db->image);
	td_error_free(db->error);
	*db = (struct td_index_db){ 0 };
}

struct td_error *td_index_commit(struct td_index_db *db)
{
	execute(db, "COMMIT");
	return td_index_check(db);
}

struct td_error *td_index_check(struct td_index_db *db)
{
	return TD_TAKE(db->error);
}

static struct td_error *remember(struct td_index_db *db, uint64_t key, sqlite3_stmt *statement)
{
	TD_TRY(td_vec_reserve(&db->statements, 1));
	TD_TRY(td_map_put(&db->statement_by_key, key, (uint32_t)db->statements.count));
	db->statements.items[db->statements.count++] = statement;
	return NULL;
}

// `key` stands for the SQL.
static struct td_index_row start(struct td_index_db *db, uint64_t key, const char *sql,
				 const uint64_t *values, size_t count)
{
	struct td_index_row row = { .db = db };
	if (db->error)
		return row;
	uint32_t known = td_map_get(&db->statement_by_key, key);
	if (known != TD_NONE && !sqlite3_stmt_busy(db->statements.items[known])) {
		row.statement = db->statements.items[known];
	} else {
		if (!succeeded(db, sqlite3_prepare_v2(db->handle, sql, -1, &row.statement, NULL)))
			return row;
		if (known == TD_NONE)
			db->error = remember(db, key, row.statement);
		row.is_private = known != TD_NONE || db->error;
	}
	for (size_t i = 0; i < count; i++)
		succeeded(db, sqlite3_bind_int64(row.statement, ++row.bound, (int64_t)values[i]));
	return row;
}

struct td_index_row td_index_start(struct td_index_db *db, const char *sql, const uint64_t *values,
				   size_t count)
{
	return start(db, (uintptr_t)sql, sql, values, count);
}

static void insert_at_once(struct td_index_db *db, const char *into, const uint64_t *values,
			   size_t width, size_t rows)
{
	uint64_t key = (uint64_t)rows << 56 | (uintptr_t)into;
	TD_AUTO_WRITER struct td_writer sql = { 0 };
	if (!db->error && td_map_get(&db->statement_by_key, key) == TD_NONE) {
		td_writef(&sql, "%s VALUES (?", into);
		for (size_t i = 1; i < rows * width; i++)
			td_write_text(&sql, i % width ? ", ?" : "), (?");
		td_write_char(&sql, ')');
		db->error = td_writer_finish(&sql);
	}
	struct td_index_row row = start(db, key, sql.data, values, rows * width);
	td_index_finish(&row);
}

void td_index_insert(struct td_index_db *db, const char *into, const uint64_t *values, size_t width,
		     size_t rows)
{
	for (size_t step = MOST_ROWS_AT_ONCE; step; step /= 4) {
		for (; rows >= step; rows -= step, values += step * width)
			insert_at_once(db, into, values, width, step);
	}
}

void td_index_bind_text(struct td_index_row *row, const char *text)
{
	if (row->statement)
		succeeded(row->db,
			  sqlite3_bind_text(row->statement, ++row->bound, text, -1, SQLITE_STATIC));
}

void td_index_bind_blob(struct td_index_row *row, const void *data, size_t size)
{
	if (row->statement)
		succeeded(row->db, sqlite3_bind_blob64(row->statement, ++row->bound, data ?: "",
						       size, SQLITE_STATIC));
}

bool td_index_next(struct td_index_row *row)
{
	if (!row->statement || row->db->error)
		return false;
	int status = sqlite3_step(row->statement);
	return succeeded(row->db, status) && status == SQLITE_ROW;
}

void td_index_end(struct td_index_row *row)
{
	if (row->is_private)
		sqlite3_finalize(row->statement);
	else
		sqlite3_reset(row->statement);
	row->statement = NULL;
}

void td_index_finish(struct td_index_row *row)
{
	td_index_next(row);
	td_index_end(row);
}

uint64_t td_index_u64(const struct td_index_row *row, int column)
{
	return (uint64_t)sqlite3_column_int64(row->statement, column);
}

uint32_t td_index_u32(const struct td_index_row *row, int column)
{
	return (uint32_t)td_index_u64(row, column);
}

const char *td_index_text(const struct td_index_row *row, int column)
{
	return (const char *)sqlite3_column_text(row->statement, column);
}

struct td_error *td_index_copy_text(const struct td_index_row *row, int column, char **ret)
{
	const char *text = td_index_text(row, column);
	if (text)
		TD_TRY_ALLOC(*ret, strdup(text));
	return NULL;
}

struct td_bytes td_index_blob(const struct td_index_row *row, int column)
{
	const uint8_t *data = sqlite3_column_blob(row->statement, column);
	return (struct td_bytes){ data, (size_t)sqlite3_column_bytes(row->statement, column) };
}
