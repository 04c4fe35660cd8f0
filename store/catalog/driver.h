// What a database must provide to hold the catalog. Only sql.c and the drivers include this.
#pragma once

#include "store/catalog/sql.h"

// Each driver defines these for itself.
struct td_connection;
struct td_statement;

struct td_driver {
	// Takes a connection from the pool, and begins a transaction on it.
	struct td_error *(*begin)(struct td_db *db, enum td_tx_kind kind,
				  struct td_connection **ret);
	struct td_error *(*commit)(struct td_connection *connection);
	// Rolls back what was not committed, and returns the connection to the pool.
	void (*release)(struct td_db *db, struct td_connection *connection);

	// Several statements may be open on one connection.
	struct td_error *(*start)(struct td_connection *connection, const char *sql,
				  const struct td_sql_value *values, struct td_statement **ret);
	struct td_error *(*step)(struct td_statement *statement, bool *ret_has_row);
	bool (*is_null)(struct td_statement *statement, int column);
	int64_t (*number)(struct td_statement *statement, int column);
	const char *(*text)(struct td_statement *statement, int column);
	void (*finish)(struct td_statement *statement);

	// As td_db_check() and td_db_copy() describe.
	struct td_error *(*check)(struct td_db *db);
	struct td_error *(*copy)(struct td_db *db, const char *path);

	void (*close)(struct td_db *db);

	const char *table_options; // appended to each CREATE TABLE
	const char *text_options;  // follow each TEXT in the schema, so that it sorts by its bytes
	bool is_shared;
};

// A driver embeds this as its first member.
struct td_db {
	const struct td_driver *driver;
};
