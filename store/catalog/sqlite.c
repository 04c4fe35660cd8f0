// The catalog in one SQLite file, in WAL mode.
//
// Before 3.51.3, SQLite can lose commits when one connection writes while another checkpoints. So
// a process has one writer, and processes take turns by a lock on the file's folder, which covers
// the checkpoint after a commit. Readers come from a pool that grows on demand, and never wait.
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"
#include "store/catalog/driver.h"

#define MAX_IDLE_READERS 32
#define MAX_CACHED_STATEMENTS 128
#define BUSY_TIMEOUT_MS 10000

struct td_statement {
	sqlite3_stmt *handle;
	bool is_cached, in_use;
};

struct td_connection {
	sqlite3 *handle;
	struct td_statement cache[MAX_CACHED_STATEMENTS];
	struct td_map cached; // from a hash of the SQL to its place in `cache`
};

struct database {
	struct td_db db;
	char *path;
	pthread_mutex_t writer_lock; // held for the whole of a write transaction
	int folder_fd;		     // locked likewise
	struct td_connection *writer;
	pthread_mutex_t pool_lock;
	struct td_connection *idle[MAX_IDLE_READERS];
	size_t idle_count;
};

static struct td_error *failure(sqlite3 *handle)
{
	int result = sqlite3_errcode(handle);
	bool from_system = result == SQLITE_IOERR || result == SQLITE_CANTOPEN;
	if (from_system && (errno = sqlite3_system_errno(handle)))
		return td_error_os("catalog: %s", sqlite3_errmsg(handle));
	enum td_code code = result == SQLITE_FULL  ? TD_NO_SPACE :
			    result == SQLITE_NOMEM ? TD_NO_MEMORY :
			    result == SQLITE_BUSY  ? TD_UNAVAILABLE :
						     TD_INTERNAL;
	return td_error_new(code, "catalog: %s", sqlite3_errmsg(handle));
}

static struct td_error *execute(struct td_connection *connection, const char *sql)
{
	if (sqlite3_exec(connection->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
		return failure(connection->handle);
	return NULL;
}

static void disconnect(struct td_connection *connection)
{
	for (size_t i = 0; i < connection->cached.count; i++)
		sqlite3_finalize(connection->cache[i].handle);
	td_map_free(&connection->cached);
	sqlite3_close(connection->handle);
	free(connection);
}
TD_DEFINE_CLEANUP(struct td_connection, disconnect)

static struct td_error *connect_to(const char *path, int flags, struct td_connection **ret)
{
	TD_CLEANUP(disconnectp) struct td_connection *connection = NULL;
	TD_TRY_ALLOC(connection, calloc(1, sizeof(*connection)));
	if (sqlite3_open_v2(path, &connection->handle, flags | SQLITE_OPEN_NOMUTEX, NULL))
		return failure(connection->handle);
	sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS);
	TD_TRY(execute(connection, "PRAGMA temp_store = MEMORY"));
	// In a mapped file, an I/O error would be SIGBUS.
	TD_TRY(execute(connection, "PRAGMA mmap_size = 0"));
	*ret = TD_TAKE(connection);
	return NULL;
}

// Where the file system has no such locks, SQLite's own are all that there is.
static void take_turn(const struct database *database)
{
	while (flock(database->folder_fd, LOCK_EX) < 0 && errno == EINTR)
		continue;
}

static void release(struct td_db *db, struct td_connection *connection)
{
	struct database *database = (struct database *)db;
	if (!sqlite3_get_autocommit(connection->handle))
		td_error_free(execute(connection, "ROLLBACK"));
	if (connection == database->writer) {
		flock(database->folder_fd, LOCK_UN);
		pthread_mutex_unlock(&database->writer_lock);
		return;
	}
	pthread_mutex_lock(&database->pool_lock);
	if (database->idle_count < MAX_IDLE_READERS)
		database->idle[database->idle_count++] = TD_TAKE(connection);
	pthread_mutex_unlock(&database->pool_lock);
	disconnectp(&connection);
}

static struct td_error *acquire(struct database *database, enum td_tx_kind kind,
				struct td_connection **ret)
{
	if (td_tx_kind_writes(kind)) {
		pthread_mutex_lock(&database->writer_lock);
		take_turn(database);
		*ret = database->writer;
		return NULL;
	}
	pthread_mutex_lock(&database->pool_lock);
	*ret = database->idle_count ? database->idle[--database->idle_count] : NULL;
	pthread_mutex_unlock(&database->pool_lock);
	return *ret ? NULL : connect_to(database->path, SQLITE_OPEN_READONLY, ret);
}

static struct td_error *begin(struct td_db *db, enum td_tx_kind kind, struct td_connection **ret)
{
	static const char *const statements[] = {
		[TD_TX_READ] = "BEGIN",
		[TD_TX_PEEK] = "BEGIN",
		[TD_TX_WRITE] = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
		[TD_TX_LAZY] = "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
		[TD_TX_ROWS] = "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
	};
	struct td_connection *connection;
	TD_TRY(acquire((struct database *)db, kind, &connection));
	assert(connection);
	struct td_error *err = execute(connection, statements[kind]);
	if (err)
		release(db, connection);
	else
		*ret = connection;
	return err;
}

static struct td_error *commit(struct td_connection *connection)
{
	errno = 0;
	if (sqlite3_exec(connection->handle, "COMMIT", NULL, NULL, NULL) == SQLITE_OK)
		return NULL;
	// sqlite3_system_errno() does not know why a commit failed, and a sync may find the disk
	// full.
	if (errno == ENOSPC || errno == EDQUOT)
		return td_error_os("cannot write the catalog");
	return failure(connection->handle);
}

static void finish(struct td_statement *statement)
{
	if (statement->is_cached) {
		sqlite3_reset(statement->handle);
		sqlite3_clear_bindings(statement->handle);
		statement->in_use = false;
	} else {
		sqlite3_finalize(statement->handle);
		free(statement);
	}
}
TD_DEFINE_CLEANUP(struct td_statement, finish)

static struct td_error *prepare(struct td_connection *connection, const char *sql,
				struct td_statement **ret)
{
	uint64_t hash = td_map_hash(sql, strlen(sql));
	uint32_t place = td_map_get(&connection->cached, hash);
	if (place != TD_NONE) {
		struct td_statement *known = &connection->cache[place];
		if (!known->in_use && !strcmp(sqlite3_sql(known->handle), sql)) {
			known->in_use = true;
			*ret = known;
			return NULL;
		}
	}

	TD_CLEANUP(finishp) struct td_statement *fresh = NULL;
	TD_TRY_ALLOC(fresh, calloc(1, sizeof(*fresh)));
	if (sqlite3_prepare_v2(connection->handle, sql, -1, &fresh->handle, NULL) != SQLITE_OK)
		return failure(connection->handle);
	size_t count = connection->cached.count;
	if (place != TD_NONE || count == MAX_CACHED_STATEMENTS) {
		*ret = TD_TAKE(fresh);
		return NULL;
	}
	TD_TRY(td_map_put(&connection->cached, hash, (uint32_t)count));
	*ret = &connection->cache[count];
	**ret = (struct td_statement){ TD_TAKE(fresh->handle), .is_cached = true, .in_use = true };
	return NULL;
}

static int bind_value(sqlite3_stmt *handle, int at, const struct td_sql_value *value)
{
	if (value->type == TD_SQL_INT)
		return sqlite3_bind_int64(handle, at, value->number);
	return sqlite3_bind_text(handle, at, value->text, -1, SQLITE_STATIC);
}

static struct td_error *start(struct td_connection *connection, const char *sql,
			      const struct td_sql_value *values, struct td_statement **ret)
{
	TD_CLEANUP(finishp) struct td_statement *statement = NULL;
	TD_TRY(prepare(connection, sql, &statement));
	size_t count = 0;
	while (values[count].type != TD_SQL_END)
		count++;
	// To SQLite, "$2" is a name, and its number is that of its first appearance.
	for (int at = sqlite3_bind_parameter_count(statement->handle); at; at--) {
		const char *name = sqlite3_bind_parameter_name(statement->handle, at);
		size_t number = strtoul(name + 1, NULL, 10);
		if (number < 1 || number > count)
			return td_error_new(TD_INTERNAL, "catalog: no value for %s in %s", name,
					    sql);
		if (bind_value(statement->handle, at, &values[number - 1]) != SQLITE_OK)
			return failure(connection->handle);
	}
	*ret = TD_TAKE(statement);
	return NULL;
}

static struct td_error *step(struct td_statement *statement, bool *ret_has_row)
{
	int result = sqlite3_step(statement->handle);
	if (result != SQLITE_ROW && result != SQLITE_DONE)
		return failure(sqlite3_db_handle(statement->handle));
	*ret_has_row = result == SQLITE_ROW;
	return NULL;
}

static bool column_is_null(struct td_statement *statement, int column)
{
	return sqlite3_column_type(statement->handle, column) == SQLITE_NULL;
}

static int64_t column_number(struct td_statement *statement, int column)
{
	return sqlite3_column_int64(statement->handle, column);
}

static const char *column_text(struct td_statement *statement, int column)
{
	return (const char *)sqlite3_column_text(statement->handle, column);
}

static struct td_error *check(struct td_db *db)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	td_sql_each(row, &tx, "PRAGMA integrity_check(1)")
	{
		if (strcmp(td_row_text(&row, 0), "ok") != 0)
			return td_error_new(TD_INVALID, "catalog: %s", td_row_text(&row, 0));
	}
	td_sql_each(row, &tx, "PRAGMA foreign_key_check")
	{
		return td_error_new(TD_INVALID, "catalog: a row in %s names none in %s",
				    td_row_text(&row, 0), td_row_text(&row, 2));
	}
	return td_tx_commit(&tx);
}

static struct td_error *copy(struct td_db *db, const char *path)
{
	TD_CLEANUP(disconnectp) struct td_connection *reader = NULL;
	TD_TRY(connect_to(((struct database *)db)->path, SQLITE_OPEN_READONLY, &reader));
	TD_CLEANUP(finishp) struct td_statement *statement = NULL;
	TD_TRY(start(reader, "VACUUM INTO $1", TD_SQL_VALUES(td_sql_text(path)), &statement));
	return step(statement, &(bool){ false });
}

static void close_database(struct td_db *db)
{
	struct database *database = (struct database *)db;
	while (database->idle_count)
		disconnect(database->idle[--database->idle_count]);
	disconnectp(&database->writer); // last, so that it folds the WAL into the file
	td_closep(&database->folder_fd);
	free(database->path);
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
	.table_options = "WITHOUT ROWID",
	.text_options = "",
};

static struct td_error *open_folder_of(const char *path, int *ret_fd)
{
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(path));
	*ret_fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *ret_fd < 0 ? td_error_os("catalog: cannot open its folder") : NULL;
}

struct td_error *td_db_open_sqlite(const char *path, struct td_db **ret)
{
	struct database *database;
	TD_TRY_ALLOC(database, malloc(sizeof(*database)));
	*database = (struct database){
		.db.driver = &driver,
		.folder_fd = -1,
		.writer_lock = PTHREAD_MUTEX_INITIALIZER,
		.pool_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	TD_CLEANUP(close_databasep) struct td_db *db = &database->db;
	TD_TRY_ALLOC(database->path, strdup(path));
	TD_TRY(open_folder_of(path, &database->folder_fd));
	take_turn(database);
	TD_TRY(connect_to(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &database->writer));
	TD_TRY(execute(database->writer, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON"));
	flock(database->folder_fd, LOCK_UN);
	*ret = TD_TAKE(db);
	return NULL;
}
