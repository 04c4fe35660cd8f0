// One connection to PostgreSQL, in pipeline mode: a statement is sent at once, and its reply is
// read when somebody needs it. No call waits without a limit. Not thread-safe.
//
// A pooler may give each transaction another of the server's sessions. So behind one, nothing is
// left in the session: statements have no names, and settings end with their transaction.
#pragma once

#include <libpq-fe.h>

#include "store/catalog/sql.h"

struct td_pg_session;

// `url` has passed td_pg_check_url().
TD_MUST_USE struct td_error *td_pg_connect(const char *url, unsigned statement_timeout_ms,
					   struct td_pg_session **ret);
void td_pg_disconnect(struct td_pg_session *session);
TD_DEFINE_CLEANUP(struct td_pg_session, td_pg_disconnect)

enum td_pg_health { TD_PG_USABLE, TD_PG_LOST, TD_PG_SILENT };
enum td_pg_health td_pg_health(const struct td_pg_session *session);

// Opens a transaction, and does not wait.
TD_MUST_USE struct td_error *td_pg_begin(struct td_pg_session *session, enum td_tx_kind kind);
// Undoes one that was not committed. If that fails, the session is no longer usable.
void td_pg_roll_back(struct td_pg_session *session, enum td_tx_kind kind);

// Prepares the statement the first time, and runs it. If it is known to give no rows, this does
// not wait: *ret is NULL, and a failure comes from a later call.
TD_MUST_USE struct td_error *td_pg_run(struct td_pg_session *session, const char *sql,
				       const struct td_sql_value *values, PGresult **ret);
// Sends a statement without values, and does not wait.
TD_MUST_USE struct td_error *td_pg_send(struct td_pg_session *session, const char *sql);
// Waits for all that was sent, and returns the first failure.
TD_MUST_USE struct td_error *td_pg_wait(struct td_pg_session *session);
