#include "store/catalog/sql.h"

#include <string.h>

#include "base/text.h"
#include "base/writer.h"
#include "store/catalog/driver.h"

void td_db_close(struct td_db *db)
{
	if (db)
		db->driver->close(db);
}

struct td_error *td_db_check(struct td_db *db)
{
	return db->driver->check(db);
}

struct td_error *td_db_copy(struct td_db *db, const char *path)
{
	return db->driver->copy(db, path);
}

struct td_tx td_tx_begin(struct td_db *db, enum td_tx_kind kind)
{
	struct td_tx tx = { .db = db };
	tx.error = db->driver->begin(db, kind, &tx.connection);
	return tx;
}

bool td_db_is_shared(const struct td_db *db)
{
	return db->driver->is_shared;
}

void td_tx_fail(struct td_tx *tx, struct td_error *err)
{
	if (tx->error)
		td_error_free(err);
	else
		tx->error = err;
}

struct td_error *td_tx_commit(struct td_tx *tx)
{
	struct td_error *err = TD_TAKE(tx->error);
	if (!err)
		err = tx->db->driver->commit(tx->connection);
	td_tx_deinit(tx);
	return err;
}

void td_tx_deinit(struct td_tx *tx)
{
	if (tx->connection)
		tx->db->driver->release(tx->db, TD_TAKE(tx->connection));
	td_error_free(TD_TAKE(tx->error));
}

static const struct td_driver *driver_of(const struct td_row *row)
{
	return row->tx->db->driver;
}

struct td_row td_row_open(struct td_tx *tx, const char *sql, const struct td_sql_value *values)
{
	struct td_row row = { .tx = tx };
	if (!tx->error)
		tx->error = tx->db->driver->start(tx->connection, sql, values, &row.statement);
	return row;
}

bool td_row_next(struct td_row *row)
{
	bool has_row = false;
	if (!row->tx->error)
		row->tx->error = driver_of(row)->step(row->statement, &has_row);
	return has_row;
}

void td_row_close(struct td_row *row)
{
	if (row->statement)
		driver_of(row)->finish(TD_TAKE(row->statement));
}

bool td_row_is_null(const struct td_row *row, int column)
{
	return driver_of(row)->is_null(row->statement, column);
}

int64_t td_row_i64(const struct td_row *row, int column)
{
	return driver_of(row)->number(row->statement, column);
}

uint64_t td_row_u64(const struct td_row *row, int column)
{
	return (uint64_t)td_row_i64(row, column);
}

const char *td_row_text(const struct td_row *row, int column)
{
	return driver_of(row)->text(row->statement, column);
}

char *td_row_copy(const struct td_row *row, int column)
{
	const char *text = td_row_text(row, column);
	char *copy = text ? strdup(text) : NULL;
	if (text && !copy)
		td_tx_fail(row->tx, td_error_no_memory());
	return copy;
}

int64_t td_sql_run_values(struct td_tx *tx, const char *sql, const struct td_sql_value *values)
{
	int64_t result = 0;
	td_row_each(row, tx, sql, values) result = td_row_i64(&row, 0);
	return result;
}

void td_sql_define(struct td_tx *tx, const char *sql)
{
	const struct td_driver *driver = tx->db->driver;
	TD_AUTO_WRITER struct td_writer whole = { 0 };
	const char *rest = sql;
	for (const char *type; (type = strstr(rest, " TEXT")); rest = type + strlen(" TEXT"))
		td_writef(&whole, "%.*s TEXT%s", (int)(type - rest), rest, driver->text_options);
	td_writef(&whole, "%s %s", rest,
		  td_starts_with(sql, "CREATE TABLE") ? driver->table_options : "");
	td_tx_fail(tx, td_writer_finish(&whole));
	td_sql_run(tx, whole.data);
}
