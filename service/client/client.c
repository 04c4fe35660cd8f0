#include "service/client/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "api/http/problem.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "service/client/authorities.h"
#include "service/client/producer.h"
#include "service/output/print.h"

#define CONNECT_SECONDS 10L
#define MAX_PAUSE_SECONDS 30U
#define MAX_PROBLEM_BYTES ((size_t)16 << 20)

TD_DEFINE_CLEANUP(struct curl_slist, curl_slist_free_all)

struct td_client {
	CURL *curl; // NULL until the first call
	struct td_server_url url;
	char *token;
	char *trusted_path; // or NULL
	const char *named_by;
	uint64_t stall_ms;	      // 0 for no limit
	const atomic_bool *cancelled; // or NULL
	uint64_t deadline_ms;	      // 0 for none
};

// One attempt at a call.
struct transfer {
	const struct td_client *client;
	CURL *curl;
	struct td_writer *out;
	struct td_writer problem; // takes the body in place of `out` after a failing status
	bool has_written;
	struct td_producer producer;
	curl_off_t moved_bytes, moved_at_us;
	bool has_stalled;
	char reason[CURL_ERROR_SIZE];
};

static struct td_error *set_token(struct td_client *client, const char *token)
{
	for (const char *c = token; *c; c++)
		if (!isgraph((unsigned char)*c))
			return td_error_new(TD_BAD_ARGUMENT,
					    "the token must be one word of plain ASCII");
	TD_TRY_ALLOC(client->token, strdup(token));
	return NULL;
}

struct td_error *td_client_new(const char *server, const char *named_by, const char *token,
			       struct td_client **ret)
{
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY_ALLOC(client, calloc(1, sizeof(*client)));
	client->named_by = named_by;
	TD_TRY(td_server_url_read(server, &client->url));
	if (token)
		TD_TRY(set_token(client, token));
	*ret = TD_TAKE(client);
	return NULL;
}

void td_client_free(struct td_client *client)
{
	if (client->curl)
		curl_easy_cleanup(client->curl);
	free(client->url.text);
	free(client->token);
	free(client->trusted_path);
	free(client);
}

struct td_error *td_client_trust(struct td_client *client, const char *path)
{
	if (!path)
		return NULL;
	if (access(path, R_OK) < 0)
		return td_error_os("cannot read --cacert '%s'", path);
	TD_TRY_ALLOC(client->trusted_path, strdup(path));
	return NULL;
}

const char *td_client_url(const struct td_client *client)
{
	return client->url.text;
}

void td_client_set_patience(struct td_client *client, uint64_t stall_ms,
			    const atomic_bool *cancelled)
{
	client->stall_ms = stall_ms;
	client->cancelled = cancelled;
}

void td_client_set_deadline(struct td_client *client, uint64_t monotonic_ms)
{
	client->deadline_ms = monotonic_ms;
}

static uint64_t time_left_ms(const struct td_client *client)
{
	if (!client->deadline_ms)
		return UINT64_MAX;
	return client->deadline_ms - TD_MIN(client->deadline_ms, td_monotonic_ms());
}

static bool is_cancelled(const struct td_client *client)
{
	return client->cancelled && *client->cancelled;
}

// libcurl's own limit on low speed is an average, which fires late after a quick start.
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
		       curl_off_t to_send, curl_off_t sent)
{
	(void)to_receive, (void)to_send;
	struct transfer *transfer = context;
	curl_off_t now_us = 0;
	curl_easy_getinfo(transfer->curl, CURLINFO_TOTAL_TIME_T, &now_us);
	if (received + sent != transfer->moved_bytes) {
		transfer->moved_bytes = received + sent;
		transfer->moved_at_us = now_us;
	}
	uint64_t idle_ms = (uint64_t)(now_us - transfer->moved_at_us) / 1000;
	transfer->has_stalled = idle_ms >= transfer->client->stall_ms;
	return transfer->has_stalled || is_cancelled(transfer->client);
}

static long status_of(CURL *curl)
{
	long status = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static size_t on_reply(char *data, size_t size, size_t count, void *context)
{
	struct transfer *transfer = context;
	if (status_of(transfer->curl) >= 300) {
		if (transfer->problem.size < MAX_PROBLEM_BYTES)
			td_write(&transfer->problem, data, size * count);
		return size * count;
	}
	transfer->has_written = true;
	td_write(transfer->out, data, size * count);
	return transfer->out->error ? 0 : size * count;
}

static size_t on_body_wanted(char *data, size_t size, size_t count, void *context)
{
	ssize_t got = td_producer_read(context, data, size * count);
	return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

struct td_error *td_client_not_tracedepot(const struct td_client *client, enum td_code code,
					  const char *what)
{
	return td_error_new(code, "%s answered with %s: is a tracedepot server at that URL?",
			    client->url.text, what);
}

// A redirect is not followed: the body and the token are meant for one server.
static struct td_error *read_foreign_reply(const struct td_client *client, enum td_code code,
					   long status)
{
	char *location = NULL;
	curl_easy_getinfo(client->curl, CURLINFO_REDIRECT_URL, &location);
	if (location)
		return td_error_new(code, "%s redirects to %s: correct the server's URL",
				    client->url.text, location);
	char what[40];
	snprintf(what, sizeof(what), "HTTP status %ld", status);
	return td_client_not_tracedepot(client, code, what);
}

static struct td_error *read_problem(const struct td_client *client, struct td_writer *text)
{
	TD_TRY(td_writer_finish(text));
	long status = status_of(client->curl);
	enum td_code code = td_status_code((unsigned)status);
	TD_AUTO_JSON struct json_object *problem = json_tokener_parse(text->data);
	const char *detail = td_get_string(problem, "detail");
	if (!detail)
		return read_foreign_reply(client, code, status);

	struct td_error *err = td_error_new(code, "%s", detail);
	struct json_object *faults = td_get_member(problem, "errors", json_type_array);
	for (size_t i = 0; i < td_get_length(faults); i++) {
		struct json_object *fault = json_object_array_get_idx(faults, i);
		td_error_add_fault(err, td_get_string(fault, "pointer") ?: "",
				   td_get_string(fault, "detail") ?: "");
	}
	return err;
}

static void configure(const struct td_client *client, const char *url, struct curl_slist *headers,
		      struct transfer *transfer)
{
	CURL *curl = client->curl;
	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "tracedepot/" TD_VERSION);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->reason);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_body_wanted);
	curl_easy_setopt(curl, CURLOPT_READDATA, &transfer->producer);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, client->stall_ms ? 0L : 1L);
	if (client->deadline_ms)
		curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
				 (long)TD_MIN(time_left_ms(client), (uint64_t)INT_MAX - 1) + 1);
	const char *authorities = td_authorities_path();
	if (client->trusted_path || authorities)
		curl_easy_setopt(curl, CURLOPT_CAINFO, client->trusted_path ?: authorities);
	if (authorities)
		curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, authorities);
	if (client->url.is_loopback)
		curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
}

static struct td_error *perform(const struct td_client *client, const struct td_body *body,
				struct transfer *transfer)
{
	if (body) {
		curl_easy_setopt(client->curl, CURLOPT_POST, 1L);
		TD_TRY(td_producer_start(body, &transfer->producer));
	}
	CURLcode cause = curl_easy_perform(client->curl);
	if (body)
		TD_TRY(td_producer_stop(&transfer->producer));
	TD_TRY(TD_TAKE(transfer->out->error));
	if (status_of(client->curl) >= 300)
		return read_problem(client, &transfer->problem);
	if (cause == CURLE_COULDNT_CONNECT)
		return td_error_new(
			TD_UNAVAILABLE,
			"cannot connect to %s: start `tracedepot serve` there, or name another server with %s",
			client->url.text, client->named_by);
	if (cause == CURLE_PEER_FAILED_VERIFICATION)
		return td_error_new(
			TD_FORBIDDEN,
			"cannot trust %s (%s): use a name that its certificate has, and give a private authority's certificate with --cacert",
			client->url.text, transfer->reason);
	if (cause == CURLE_SSL_CONNECT_ERROR)
		return td_error_new(
			TD_UNAVAILABLE,
			"the request to %s failed (%s): if that server has no TLS, write http://",
			client->url.text, transfer->reason);
	if (cause == CURLE_SSL_CACERT_BADFILE && client->trusted_path)
		return td_error_new(TD_INVALID, "--cacert '%s' holds no certificates in PEM",
				    client->trusted_path);
	if (cause == CURLE_SSL_CACERT_BADFILE)
		return td_error_new(
			TD_INVALID,
			"this system has no certificates to trust (%s): install ca-certificates, or give --cacert",
			transfer->reason);
	if (cause && is_cancelled(client))
		return td_error_new(TD_UNAVAILABLE, "the request to %s was interrupted",
				    client->url.text);
	if (cause && !time_left_ms(client))
		return td_error_new(TD_UNAVAILABLE, "%s took longer than --server-timeout allows",
				    client->url.text);
	if (cause && transfer->has_stalled)
		return td_error_new(TD_UNAVAILABLE, "%s has not responded for %g s",
				    client->url.text, (double)client->stall_ms / 1000);
	if (cause == CURLE_GOT_NOTHING && td_starts_with(client->url.text, "http:"))
		return td_error_new(
			TD_UNAVAILABLE,
			"the request to %s failed without a reply: if that server has TLS, write https://",
			client->url.text);
	if (cause)
		return td_error_new(
			TD_UNAVAILABLE, "the request to %s failed: %s", client->url.text,
			*transfer->reason ? transfer->reason : curl_easy_strerror(cause));
	return td_writer_finish(transfer->out);
}

static struct td_error *add_header(struct curl_slist **headers, const char *start, const char *rest)
{
	TD_AUTO_FREE char *line = NULL;
	struct curl_slist *longer;
	TD_TRY_ALLOC(line, td_format("%s%s", start, rest));
	TD_TRY_ALLOC(longer, curl_slist_append(*headers, line));
	*headers = longer;
	return NULL;
}

static struct td_error *make_headers(const struct td_client *client, const struct td_call *call,
				     struct curl_slist **headers)
{
	if (client->token)
		TD_TRY(add_header(headers, "Authorization: Bearer ", client->token));
	if (call->body)
		TD_TRY(add_header(headers, "Content-Type: ", "application/octet-stream"));
	if (call->body && call->retries) {
		char key[33];
		TD_TRY(td_random_hex(sizeof(key) / 2, key));
		TD_TRY(add_header(headers, "Idempotency-Key: ", key));
	}
	return NULL;
}

struct td_error *td_client_call(struct td_client *client, const struct td_call *call,
				struct td_writer *out)
{
	if (!client->curl)
		TD_TRY_ALLOC(client->curl, curl_easy_init());
	TD_AUTO_FREE char *url = NULL;
	TD_TRY_ALLOC(url, td_format("%s%s", client->url.text, call->target));
	TD_CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
	TD_TRY(make_headers(client, call, &headers));

	for (unsigned attempt = 0, pause_seconds = 1;; attempt++) {
		struct transfer transfer = { .client = client, .curl = client->curl, .out = out };
		configure(client, url, headers, &transfer);
		curl_easy_setopt(client->curl, CURLOPT_CUSTOMREQUEST, call->method);
		struct td_error *err = perform(client, call->body, &transfer);
		curl_easy_setopt(client->curl, CURLOPT_ERRORBUFFER, NULL);
		td_writer_deinit(&transfer.problem);
		// What has gone to a sink cannot be taken back.
		if (!err || err->code != TD_UNAVAILABLE || attempt == call->retries ||
		    is_cancelled(client) ||
		    time_left_ms(client) <= pause_seconds * UINT64_C(1000) ||
		    (transfer.has_written && out->sink))
			return err;
		td_print(stderr, "tracedepot: %s (trying again in %u s)", err->message,
			 pause_seconds);
		td_error_free(err);
		out->size = transfer.has_written ? 0 : out->size;
		sleep(pause_seconds);
		pause_seconds = TD_MIN(2 * pause_seconds, MAX_PAUSE_SECONDS);
	}
}

struct td_error *td_client_json(struct td_client *client, const struct td_call *call,
				struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	TD_TRY(td_client_call(client, call, &text));
	TD_AUTO_JSON struct json_object *object = json_tokener_parse(text.data);
	if (!json_object_is_type(object, json_type_object))
		return td_client_not_tracedepot(client, TD_INVALID, "something other than JSON");
	*ret = TD_TAKE(object);
	return NULL;
}

void td_target_escape(struct td_writer *target, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c < 0x80 && (isalnum(*c) || strchr("-_~", *c)))
			td_write(target, c, 1);
		else
			td_writef(target, "%%%02X", *c);
	}
}

void td_target_add(struct td_writer *target, const char *name, const char *value)
{
	if (!value)
		return;
	bool has_query = target->size && memchr(target->data, '?', target->size);
	td_writef(target, "%c%s=", has_query ? '&' : '?', name);
	td_target_escape(target, value);
}
