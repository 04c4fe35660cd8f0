// The catalog in PostgreSQL.
//
// Writers of all daemons take turns by one advisory lock, as SQLite's do by its file, and so see
// all that the last one committed. That holds even for a commit whose reply was lost: the lock is
// not free until the server has decided.
#include "store/catalog/driver.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/lock.h"
#include "store/catalog/postgres/session.h"
#include "store/catalog/postgres/text.h"
#include "store/catalog/postgres/url.h"

// Two daemons and their commands fit into PgBouncer's default pool of 20.
#define MAX_CONNECTIONS 8
// Readers leave one for the writer, and one to renew leases.
#define MAX_READERS (MAX_CONNECTIONS - 2)
#define MAX_IDLE_MS 5000
#define QUEUE_TIMEOUT_MS 15000
#define DAEMON_STATEMENT_TIMEOUT_MS 15000
#define COMMAND_STATEMENT_TIMEOUT_MS (60 * 60 * 1000)

// The server ends the transaction of a writer that is silent for this long, and frees its locks.
#define LIMIT_IDLING "set_config('idle_in_transaction_session_timeout', '5s', true)"
#define DO_NOT_FLUSH "set_config('synchronous_commit', 'off', true)"
// The key is "tracedep" in ASCII.
#define TAKE_TURN "pg_advisory_xact_lock(8390876135275390320)"

struct td_connection {
	struct database *database;
	struct td_pg_session *session; // or NULL
	enum td_tx_kind kind;
	bool is_taken;	   // under `lock`
	bool may_be_stale; // it comes from the pool, and the server has not answered since
	bool has_ended;
	uint64_t released_at_ms;
};

struct td_statement {
	PGresult *result; // NULL if there are no rows
	int row;
};

struct database {
	struct td_db db;
	char *url;
	unsigned statement_timeout_ms;
	pthread_mutex_t lock; // guards what follows
	pthread_cond_t freed;
	bool has_writer; // the others wait here, where they take no connection from readers
	size_t readers;
	struct td_connection connections[MAX_CONNECTIONS];
};

static bool takes_turns(enum td_tx_kind kind)
{
	return kind == TD_TX_WRITE || kind == TD_TX_LAZY;
}

static void disconnect(struct td_connection *connection)
{
	if (connection->session)
		td_pg_disconnect(TD_TAKE(connection->session));
}

// Under the lock. Closing waits for nothing.
static void close_idle(struct database *database, uint64_t min_idle_ms)
{
	uint64_t now_ms = td_monotonic_ms();
	for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
		struct td_connection *connection = &database->connections[i];
		if (!connection->is_taken && now_ms - connection->released_at_ms >= min_idle_ms)
			disconnect(connection);
	}
}

// What has killed one connection has likely killed the idle ones, and each would cost a request.
static void bury(struct td_connection *connection)
{
	disconnect(connection);
	TD_LOCK(&connection->database->lock);
	close_idle(connection->database, 0);
}

// The one that was used last, so that those that are not needed grow old.
static struct td_connection *find_free(struct database *database, enum td_tx_kind kind)
{
	if (takes_turns(kind) ? database->has_writer :
				!td_tx_kind_writes(kind) && database->readers == MAX_READERS)
		return NULL;
	struct td_connection *best = NULL;
	for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
		struct td_connection *connection = &database->connections[i];
		if (!connection->is_taken &&
		    (!best || connection->released_at_ms > best->released_at_ms))
			best = connection;
	}
	return best;
}

// NULL if the wait was too long.
static struct td_connection *acquire(struct database *database, enum td_tx_kind kind)
{
	struct timespec until = td_deadline_in(QUEUE_TIMEOUT_MS);
	struct td_connection *connection;
	pthread_mutex_lock(&database->lock);
	// A daemon comes here every second, to renew its leases.
	close_idle(database, MAX_IDLE_MS);
	for (int late = 0; !(connection = find_free(database, kind)) && !late;)
		late = pthread_cond_clockwait(&database->freed, &database->lock, CLOCK_MONOTONIC,
					      &until);
	if (connection) {
		*connection = (struct td_connection){ .database = database,
						      .session = connection->session,
						      .kind = kind,
						      .is_taken = true };
		database->has_writer |= takes_turns(kind);
		database->readers += !td_tx_kind_writes(kind);
	}
	pthread_mutex_unlock(&database->lock);
	return connection;
}

static void release(struct td_db *db, struct td_connection *connection)
{
	struct database *database = (struct database *)db;
	struct td_pg_session *session = connection->session;
	if (session && !connection->has_ended)
		td_pg_roll_back(session, connection->kind);
	if (session && td_pg_health(session))
		bury(connection);
	pthread_mutex_lock(&database->lock);
	connection->is_taken = false;
	connection->released_at_ms = td_monotonic_ms();
	database->readers -= !td_tx_kind_writes(connection->kind);
	database->has_writer &= !takes_turns(connection->kind);
	pthread_cond_broadcast(&database->freed);
	pthread_mutex_unlock(&database->lock);
}

// A reader's BEGIN travels with its first statement.
static struct td_error *send_begin(struct td_connection *connection)
{
	const struct database *database = connection->database;
	if (!connection->session)
		TD_TRY(td_pg_connect(database->url, database->statement_timeout_ms,
				     &connection->session));
	return td_pg_begin(connection->session, connection->kind);
}

// The server may have restarted while the connection lay in the pool. Nothing has happened in the
// transaction yet, so it begins again on a new one. Takes `err` over.
static struct td_error *begin_again(struct td_connection *connection, struct td_error *err)
{
	if (!connection->may_be_stale || td_pg_health(connection->session) != TD_PG_LOST)
		return err;
	td_error_free(err);
	connection->may_be_stale = false;
	bury(connection);
	return send_begin(connection);
}

static struct td_error *run(struct td_connection *connection, const char *sql,
			    const struct td_sql_value *values, PGresult **ret)
{
	struct td_error *err = td_pg_run(connection->session, sql, values, ret);
	if (err) {
		TD_TRY(begin_again(connection, err));
		return td_pg_run(connection->session, sql, values, ret);
	}
	connection->may_be_stale = false;
	return NULL;
}

static struct td_error *open_transaction(struct td_connection *connection)
{
	static const char *const openings[] = {
		[TD_TX_WRITE] = "SELECT " LIMIT_IDLING ", " TAKE_TURN,
		[TD_TX_LAZY] = "SELECT " LIMIT_IDLING ", " DO_NOT_FLUSH ", " TAKE_TURN,
		[TD_TX_ROWS] = "SELECT " LIMIT_IDLING ", " DO_NOT_FLUSH,
	};
	connection->may_be_stale = connection->session;
	struct td_error *err = send_begin(connection);
	if (err)
		TD_TRY(begin_again(connection, err));
	if (!td_tx_kind_writes(connection->kind))
		return NULL;
	PGresult *result = NULL;
	err = run(connection, openings[connection->kind], TD_SQL_VALUES(), &result);
	PQclear(result);
	return err;
}

static struct td_error *begin(struct td_db *db, enum td_tx_kind kind, struct td_connection **ret)
{
	struct td_connection *connection = acquire((struct database *)db, kind);
	if (!connection)
		return td_error_new(TD_UNAVAILABLE,
				    "catalog: no turn at PostgreSQL within %d s; try again later",
				    QUEUE_TIMEOUT_MS / 1000);
	struct td_error *err = open_transaction(connection);
	if (err)
		release(db, connection);
	else
		*ret = connection;
	return err;
}

static struct td_error *commit(struct td_connection *connection)
{
	// A reader has all that it came for, and need not wait.
	if (!td_tx_kind_writes(connection->kind))
		return NULL;
	connection->has_ended = true;
	TD_TRY(td_pg_send(connection->session, "COMMIT"));
	return td_pg_wait(connection->session);
}

static void finish(struct td_statement *statement)
{
	PQclear(statement->result);
	free(statement);
}
TD_DEFINE_CLEANUP(struct td_statement, finish)

static struct td_error *start(struct td_connection *connection, const char *sql,
			      const struct td_sql_value *values, struct td_statement **ret)
{
	TD_CLEANUP(finishp) struct td_statement *statement = NULL;
	TD_TRY_ALLOC(statement, calloc(1, sizeof(*statement)));
	statement->row = -1;
	TD_TRY(run(connection, sql, values, &statement->result));
	*ret = TD_TAKE(statement);
	return NULL;
}

static struct td_error *step(struct td_statement *statement, bool *ret_has_row)
{
	*ret_has_row = ++statement->row < PQntuples(statement->result);
	for (int i = 0; *ret_has_row && i < PQnfields(statement->result); i++)
		td_pg_restore_text(PQgetvalue(statement->result, statement->row, i));
	return NULL;
}

static bool column_is_null(struct td_statement *statement, int column)
{
	return PQgetisnull(statement->result, statement->row, column);
}

static const char *column_text(struct td_statement *statement, int column)
{
	if (column_is_null(statement, column))
		return NULL;
	return PQgetvalue(statement->result, statement->row, column);
}

static int64_t column_number(struct td_statement *statement, int column)
{
	const char *text = column_text(statement, column) ?: "0";
	return strcmp(text, "t") == 0 ? 1 : strtoll(text, NULL, 10);
}

// The server enforces the foreign keys, and its files are pg_amcheck's business.
static struct td_error *check(struct td_db *db)
{
	(void)db;
	return NULL;
}

static struct td_error *copy(struct td_db *db, const char *path)
{
	(void)db;
	(void)path;
	return td_error_new(TD_BAD_ARGUMENT, "a catalog in PostgreSQL is copied with pg_dump");
}

static void close_database(struct td_db *db)
{
	struct database *database = (struct database *)db;
	for (size_t i = 0; i < MAX_CONNECTIONS; i++)
		disconnect(&database->connections[i]);
	free(database->url);
	free(database);
}
TD_DEFINE_CLEANUP(struct td_db, close_database)

static const struct td_driver driver = {
	.begin = begin,
	.commit = commit,
	.release = release,
	.start = start,
	.step = step,
	.is_null = column_is_null,
	.number = column_number,
	.text = column_text,
	.finish = finish,
	.check = check,
	.copy = copy,
	.close = close_database,
	.table_options = "",
	.text_options = " COLLATE \"C\"",
	.is_shared = true,
};

struct td_error *td_db_open_postgres(const char *url, enum td_db_user user, struct td_db **ret)
{
	TD_TRY(td_pg_check_url(url));
	struct database *database;
	TD_TRY_ALLOC(database, malloc(sizeof(*database)));
	*database = (struct database){
		.db.driver = &driver,
		.statement_timeout_ms = user == TD_DB_DAEMON ? DAEMON_STATEMENT_TIMEOUT_MS :
							       COMMAND_STATEMENT_TIMEOUT_MS,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.freed = PTHREAD_COND_INITIALIZER,
	};
	TD_CLEANUP(close_databasep) struct td_db *db = &database->db;
	TD_TRY_ALLOC(database->url, strdup(url));
	*ret = TD_TAKE(db);
	return NULL;
}
