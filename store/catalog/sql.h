// Transactions on the catalog's database, whichever it is.
//
// Statements are SQL that SQLite and PostgreSQL share, with parameters $1, $2 and so on. Values
// are 64-bit integers, text or NULL; a truth value is 0 or 1. Types are strict: a number is no
// text. Text is any bytes but NUL, and sorts by them; in a key, it has 512 at most.
//
// A transaction remembers its first failure. After one, statements do nothing and give no rows, so
// callers run them without checking and ask td_tx_commit() at the end. The failure of a
// statement that gives no rows may show only at the next that does, or at the commit.
//
//     TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
//     td_sql_each (row, &tx, "SELECT key FROM tags WHERE trace = $1", td_sql_int(trace))
//             puts(td_row_text(&row, 0));
//     return td_tx_commit(&tx);
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// Thread-safe. A transaction belongs to the thread that began it.
struct td_db;

// Creates the file if need be.
TD_MUST_USE struct td_error *td_db_open_sqlite(const char *path, struct td_db **ret);
// A command's statements may take much longer than a daemon's.
enum td_db_user { TD_DB_DAEMON, TD_DB_COMMAND };
// Connects when a transaction needs it. While the server is away, they fail with TD_UNAVAILABLE.
TD_MUST_USE struct td_error *td_db_open_postgres(const char *url, enum td_db_user user,
						 struct td_db **ret);
// No transaction may be open.
void td_db_close(struct td_db *db);

// Whether several daemons may use it. Only then may statements end with FOR UPDATE SKIP LOCKED.
bool td_db_is_shared(const struct td_db *db);

// Fails with the first damage to the database's own structure or its foreign keys.
TD_MUST_USE struct td_error *td_db_check(struct td_db *db);
// Writes one snapshot as a SQLite database into the empty file `path`. Writers do not wait.
TD_MUST_USE struct td_error *td_db_copy(struct td_db *db, const char *path);

enum td_tx_kind {
	TD_TX_READ,  // sees one snapshot, and never waits for a writer
	TD_TX_PEEK,  // reads at less cost, but each statement may see a snapshot of its own
	TD_TX_WRITE, // one at a time; durable once committed
	TD_TX_LAZY,  // the same, but a power cut may undo it until a durable one follows
	TD_TX_ROWS,  // lazy, and where td_db_is_shared(), beside other writers: only rows are
		     // locked
};

static inline bool td_tx_kind_writes(enum td_tx_kind kind)
{
	return kind != TD_TX_READ && kind != TD_TX_PEEK;
}

struct td_tx {
	struct td_db *db;
	struct td_connection *connection; // NULL once it has ended
	struct td_error *error;
};

struct td_tx td_tx_begin(struct td_db *db, enum td_tx_kind kind);
// Takes `err` over, unless it is NULL, and keeps it if it is the first failure.
void td_tx_fail(struct td_tx *tx, struct td_error *err);
// Ends the transaction. If anything failed, it changes nothing and returns the first failure. Only
// if the commit itself fails may it have happened all the same; the next writer sees which.
TD_MUST_USE struct td_error *td_tx_commit(struct td_tx *tx);
// Rolls back what was not committed.
void td_tx_deinit(struct td_tx *tx);
#define TD_AUTO_TX TD_CLEANUP(td_tx_deinit)

struct td_sql_value {
	enum { TD_SQL_END, TD_SQL_NULL, TD_SQL_INT, TD_SQL_TEXT } type;
	int64_t number;
	const char *text; // borrowed while the statement runs
};

// Unsigned values past 2^63 come back unchanged from td_row_u64(), but sort as negative.
#define td_sql_int(value) ((struct td_sql_value){ TD_SQL_INT, .number = (int64_t)(value) })
#define td_sql_int_if(known, value) \
	((known) ? td_sql_int(value) : (struct td_sql_value){ TD_SQL_NULL })

// NULL becomes a NULL of the type TEXT.
static inline struct td_sql_value td_sql_text(const char *text)
{
	return (struct td_sql_value){ TD_SQL_TEXT, .text = text };
}

// A statement that is running, and its current row.
struct td_row {
	struct td_tx *tx;
	struct td_statement *statement;
};

// `values` ends with TD_SQL_END. Close the result before the transaction ends.
struct td_row td_row_open(struct td_tx *tx, const char *sql, const struct td_sql_value *values);
bool td_row_next(struct td_row *row);
void td_row_close(struct td_row *row);

bool td_row_is_null(const struct td_row *row, int column);
// 0 for NULL.
int64_t td_row_i64(const struct td_row *row, int column);
uint64_t td_row_u64(const struct td_row *row, int column);
// NULL for NULL. The text lives until the next row.
const char *td_row_text(const struct td_row *row, int column);
// The same as a new string. Without memory, the transaction fails.
char *td_row_copy(const struct td_row *row, int column);

#define TD_SQL_VALUES(...) \
	((const struct td_sql_value[]){ __VA_ARGS__ __VA_OPT__(, ){ TD_SQL_END } })

#define td_row_each(row, tx, sql, values)                                               \
	for (TD_CLEANUP(td_row_close) struct td_row row = td_row_open(tx, sql, values); \
	     td_row_next(&(row));)

// Declares `row`, for each row of the result in turn.
#define td_sql_each(row, tx, sql, ...) td_row_each(row, tx, sql, TD_SQL_VALUES(__VA_ARGS__))

// Runs a statement to its end. Gives the first column of its last row, or 0 if it has none.
#define td_sql_run(tx, sql, ...) td_sql_run_values(tx, sql, TD_SQL_VALUES(__VA_ARGS__))
int64_t td_sql_run_values(struct td_tx *tx, const char *sql, const struct td_sql_value *values);

// Runs a statement that changes the schema. Every table needs a primary key.
void td_sql_define(struct td_tx *tx, const char *sql);
