// One connection to PostgreSQL, in pipeline mode: a statement is sent at once, and its reply is
// read when somebody needs it. No call waits without a limit. Not thread-safe.
#pragma once

#include <libpq-fe.h>

#include "store/catalog/sql.h"

struct td_pg_session;

// No error quotes the URL, which may hold a password.
TD_MUST_USE struct td_error *td_pg_check_url(const char *url);
// `url` has passed that check, and outlives the session.
TD_MUST_USE struct td_error *td_pg_connect(const char *url, unsigned statement_timeout_ms,
					   struct td_pg_session **ret);
void td_pg_disconnect(struct td_pg_session *session);
TD_DEFINE_CLEANUP(struct td_pg_session, td_pg_disconnect)

enum td_pg_health { TD_PG_USABLE, TD_PG_LOST, TD_PG_SILENT };
enum td_pg_health td_pg_health(const struct td_pg_session *session);

// Prepares the statement the first time, and runs it. If it is known to give no rows, this does
// not wait: *ret is NULL, and a failure comes from a later call.
TD_MUST_USE struct td_error *td_pg_run(struct td_pg_session *session, const char *sql,
				       const struct td_sql_value *values, PGresult **ret);
// Sends a statement without values, and does not wait.
TD_MUST_USE struct td_error *td_pg_send(struct td_pg_session *session, const char *sql);
// Waits for all that was sent, and returns the first failure.
TD_MUST_USE struct td_error *td_pg_wait(struct td_pg_session *session);
