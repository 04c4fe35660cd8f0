#include "store/catalog/postgres/session.h"

#include <poll.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "store/catalog/postgres/text.h"
#include "store/catalog/postgres/url.h"

#define MAX_VALUES 128
#define MAX_PREPARED 512
#define MAX_UNANSWERED 256
// Past the server's own limit, so that only a server that is gone or frozen meets ours.
#define REPLY_GRACE_MS 2000

// From pg_type.
#define OID_INT8 20
#define OID_TEXT 25

struct prepared {
	char *key; // the values' types, then the SQL
	bool gives_rows;
};

struct td_pg_session {
	PGconn *handle;
	enum td_pg_health health;
	unsigned timeout_ms;
	bool is_pooled;
	size_t unanswered; // each statement is followed by a sync, and this counts those
	TD_VEC(struct prepared) prepared;
	struct td_map places; // from a hash of the key
};

TD_DEFINE_CLEANUP(PGresult, PQclear)

static struct td_error *lose(struct td_pg_session *session, const char *what)
{
	session->health = TD_PG_LOST;
	const char *cause = PQerrorMessage(session->handle);
	return td_error_new(TD_UNAVAILABLE, "catalog: %s PostgreSQL: %.*s", what,
			    (int)strcspn(cause, "\n"), cause);
}

static struct td_error *check_call(struct td_pg_session *session, bool succeeded)
{
	return succeeded ? NULL : lose(session, "lost the connection to");
}

static struct td_error *refusal(struct td_pg_session *session, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	if (!state)
		return check_call(session, false);
	// After a failover, the server at the other end may be a standby.
	if (td_text_equal(PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "FATAL") ||
	    td_text_equal(state, "25006"))
		session->health = TD_PG_LOST;
	// Connections, deadlocks, resources, locks, and timeouts or shutdowns.
	static const char *const passing[] = { "08", "40", "53", "55P03", "57" };
	enum td_code code = session->health ? TD_UNAVAILABLE : TD_INTERNAL;
	for (size_t i = 0; i < TD_COUNT(passing); i++)
		if (td_starts_with(state, passing[i]))
			code = TD_UNAVAILABLE;
	return td_error_new(td_text_equal(state, "53100") ? TD_NO_SPACE : code, "catalog: %s",
			    PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: state);
}

// Returns when PQgetResult() will not block.
static struct td_error *await_result(struct td_pg_session *session)
{
	while (PQisBusy(session->handle)) {
		int unsent = PQflush(session->handle);
		TD_TRY(check_call(session, unsent >= 0));
		struct pollfd socket = { PQsocket(session->handle),
					 unsent ? POLLIN | POLLOUT : POLLIN };
		unsigned limit_ms = session->timeout_ms + REPLY_GRACE_MS;
		// Flushing may have read the reply.
		if (PQisBusy(session->handle) && !poll(&socket, 1, (int)limit_ms)) {
			session->health = TD_PG_SILENT;
			return td_error_new(TD_UNAVAILABLE,
					    "catalog: PostgreSQL did not answer within %u s",
					    limit_ms / 1000);
		}
		TD_TRY(check_call(session, PQconsumeInput(session->handle)));
	}
	return check_call(session, PQstatus(session->handle) == CONNECTION_OK);
}

// Leaves the last statement's result in *last.
static struct td_error *read_replies(struct td_pg_session *session, PGresult **last)
{
	struct td_error *first = NULL;
	while (session->unanswered && !session->health) {
		struct td_error *err = await_result(session);
		TD_CLEANUP(PQclearp) PGresult *result = err ? NULL : PQgetResult(session->handle);
		if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
			session->unanswered--;
		} else if (result && PQresultStatus(result) == PGRES_FATAL_ERROR) {
			err = refusal(session, result);
		} else if (result) {
			PQclear(*last);
			*last = TD_TAKE(result);
		}
		if (first)
			td_error_free(err);
		else
			first = err;
	}
	return first ?: check_call(session, !session->health);
}

struct td_error *td_pg_wait(struct td_pg_session *session)
{
	TD_CLEANUP(PQclearp) PGresult *last = NULL;
	return read_replies(session, &last);
}

// The sync also lets the server see that a client is idle, and so end a frozen one's transaction.
static struct td_error *end_request(struct td_pg_session *session, bool was_queued)
{
	TD_TRY(check_call(session, was_queued && PQpipelineSync(session->handle)));
	session->unanswered++;
	return NULL;
}

struct td_error *td_pg_send(struct td_pg_session *session, const char *sql)
{
	return end_request(session,
			   PQsendQueryParams(session->handle, sql, 0, NULL, NULL, NULL, NULL, 0));
}

struct request {
	int count;
	Oid types[MAX_VALUES];
	const char *values[MAX_VALUES];
	struct td_writer texts, key;
};

static void request_deinit(struct request *request)
{
	td_writer_deinit(&request->texts);
	td_writer_deinit(&request->key);
}

static struct td_error *make_request(const char *sql, const struct td_sql_value *values,
				     struct request *request)
{
	static const Oid types[] = { [TD_SQL_INT] = OID_INT8, [TD_SQL_TEXT] = OID_TEXT };
	for (const struct td_sql_value *value = values; value->type != TD_SQL_END; value++) {
		if (request->count == MAX_VALUES)
			return td_error_new(TD_INTERNAL, "catalog: too many values for %s", sql);
		request->types[request->count++] = types[value->type];
		td_write_char(&request->key, (char)('0' + value->type));
		if (value->type == TD_SQL_INT)
			td_writef(&request->texts, "%lld", (long long)value->number);
		else
			td_pg_write_text(&request->texts, value->text ?: "");
		td_write_char(&request->texts, '\0');
	}
	td_write_text(&request->key, sql);
	TD_TRY(td_writer_finish(&request->key));
	TD_TRY(td_writer_finish(&request->texts));
	const char *text = request->texts.data;
	for (int i = 0; i < request->count; i++, text += strlen(text) + 1)
		request->values[i] = values[i].type == TD_SQL_INT || values[i].text ? text : NULL;
	return NULL;
}

// Without a place, the statement is the unnamed one, which the next replaces.
static struct td_error *send_request(struct td_pg_session *session, const struct request *request,
				     const char *sql, uint32_t place, bool is_new)
{
	if (session->is_pooled)
		return end_request(session, PQsendQueryParams(session->handle, sql, request->count,
							      request->types, request->values, NULL,
							      NULL, 0));
	char name[16] = "";
	if (place != TD_NONE)
		snprintf(name, sizeof(name), "s%u", place);
	if (is_new) {
		TD_TRY(end_request(session, PQsendPrepare(session->handle, name, sql,
							  request->count, request->types)));
		TD_TRY(td_pg_wait(session));
	}
	return end_request(session, PQsendQueryPrepared(session->handle, name, request->count,
							request->values, NULL, NULL, 0));
}

static struct td_error *run_new(struct td_pg_session *session, const char *sql,
				struct request *request, uint64_t hash, PGresult **ret)
{
	uint32_t place = TD_NONE;
	// The name is taken even if the statement fails, since the server may have it by then.
	if (session->prepared.count < MAX_PREPARED) {
		place = (uint32_t)session->prepared.count;
		TD_TRY(td_vec_push(&session->prepared, (struct prepared){ 0 }));
	}
	TD_TRY(send_request(session, request, sql, place, true));
	TD_TRY(read_replies(session, ret));
	if (place == TD_NONE)
		return NULL;
	session->prepared.items[place] =
		(struct prepared){ TD_TAKE(request->key.data), PQnfields(*ret) > 0 };
	return td_map_put(&session->places, hash, place);
}

struct td_error *td_pg_run(struct td_pg_session *session, const char *sql,
			   const struct td_sql_value *values, PGresult **ret)
{
	TD_CLEANUP(request_deinit) struct request request = { 0 };
	TD_TRY(make_request(sql, values, &request));
	uint64_t hash = td_map_hash(request.key.data, request.key.size);
	uint32_t place = td_map_get(&session->places, hash);
	TD_CLEANUP(PQclearp) PGresult *result = NULL;
	if (place == TD_NONE ||
	    !td_text_equal(session->prepared.items[place].key, request.key.data)) {
		TD_TRY(run_new(session, sql, &request, hash, &result));
	} else {
		TD_TRY(send_request(session, &request, sql, place, false));
		if (session->prepared.items[place].gives_rows ||
		    session->unanswered >= MAX_UNANSWERED)
			TD_TRY(read_replies(session, &result));
	}
	*ret = TD_TAKE(result);
	return NULL;
}

// A commit is durable whatever the server's default, and a stricter default stays.
static struct td_error *send_settings(struct td_pg_session *session)
{
	TD_AUTO_FREE char *sql = NULL;
	TD_TRY_ALLOC(sql, td_format("SELECT set_config(name, value, %s) FROM (VALUES"
				    " ('statement_timeout', '%u'), ('jit', 'off'),"
				    " ('synchronous_commit', COALESCE(NULLIF("
				    "current_setting('synchronous_commit'), 'off'), 'on'))"
				    ") AS settings (name, value)",
				    session->is_pooled ? "true" : "false", session->timeout_ms));
	return td_pg_send(session, sql);
}

static bool needs_transaction(const struct td_pg_session *session, enum td_tx_kind kind)
{
	return kind != TD_TX_PEEK || session->is_pooled;
}

struct td_error *td_pg_begin(struct td_pg_session *session, enum td_tx_kind kind)
{
	if (!needs_transaction(session, kind))
		return NULL;
	// A writer's snapshots must follow its lock.
	TD_TRY(td_pg_send(session, kind == TD_TX_READ ?
					   "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" :
					   "BEGIN ISOLATION LEVEL READ COMMITTED"));
	return session->is_pooled ? send_settings(session) : NULL;
}

void td_pg_roll_back(struct td_pg_session *session, enum td_tx_kind kind)
{
	if (session->health || !needs_transaction(session, kind))
		return;
	td_error_free(td_pg_send(session, "ROLLBACK"));
	// What a writer sent may yet fail, and the next transaction must not hear of that. A pooler
	// must not get the start of the next while it takes the server's session back.
	if (td_tx_kind_writes(kind) || session->is_pooled)
		td_error_free(td_pg_wait(session));
}

enum td_pg_health td_pg_health(const struct td_pg_session *session)
{
	return session->health;
}

static void ignore_notice(void *context, const char *message)
{
	(void)context;
	(void)message;
}

static struct td_error *configure(struct td_pg_session *session)
{
	const char *encoding = PQparameterStatus(session->handle, "server_encoding");
	if (!td_text_equal(encoding, "UTF8") && !td_text_equal(encoding, "SQL_ASCII"))
		return td_error_new(
			TD_INVALID,
			"catalog: the database's encoding is %s: create one with ENCODING 'UTF8'",
			encoding ?: "unknown");
	PQsetNoticeProcessor(session->handle, ignore_notice, NULL);
	TD_TRY(check_call(session, !PQsetnonblocking(session->handle, 1) &&
					   PQenterPipelineMode(session->handle)));
	// A pooler makes up the process id that it greets its clients with.
	TD_CLEANUP(PQclearp) PGresult *pid = NULL;
	TD_TRY(td_pg_send(session, "SELECT pg_backend_pid()"));
	TD_TRY(read_replies(session, &pid));
	session->is_pooled = PQntuples(pid) != 1 || strtol(PQgetvalue(pid, 0, 0), NULL, 10) !=
							    PQbackendPID(session->handle);
	return session->is_pooled ? NULL : send_settings(session) ?: td_pg_wait(session);
}

struct td_error *td_pg_connect(const char *url, unsigned statement_timeout_ms,
			       struct td_pg_session **ret)
{
	TD_CLEANUP(td_pg_disconnectp) struct td_pg_session *session = NULL;
	TD_TRY_ALLOC(session, calloc(1, sizeof(*session)));
	session->timeout_ms = statement_timeout_ms;
	TD_TRY_ALLOC(session->handle, td_pg_open_url(url));
	if (PQstatus(session->handle) != CONNECTION_OK)
		return lose(session, "cannot connect to");
	TD_TRY(configure(session));
	*ret = TD_TAKE(session);
	return NULL;
}

void td_pg_disconnect(struct td_pg_session *session)
{
	PQfinish(session->handle);
	td_vec_each (statement, &session->prepared)
		free(statement->key);
	td_vec_free(&session->prepared);
	td_map_free(&session->places);
	free(session);
}
