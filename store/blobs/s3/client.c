#include "store/blobs/s3/client.h"

#include <ctype.h>
#include <pthread.h>
#include <unistd.h>

#include "base/metrics.h"
#include "base/text.h"
#include "store/blobs/checks.h"
#include "store/blobs/s3/transfer.h"
#include "store/blobs/s3/xml.h"

#define MAX_IDLE_CONNECTIONS 32
#define MAX_TRIES 5	   // with pauses of 1.5 s in all, at most
#define MAX_SLOW_TRIES 2   // those that time out, or bring a whole blob in vain
#define FIRST_PAUSE_MS 100 // at most, and at least half of it; then doubled

struct td_s3 {
	struct td_s3_config config;
	atomic_bool is_interrupted;
	atomic_bool is_silent; // the last request timed out, so the next is not given a second wait
	_Atomic uint64_t requests, retries, sent_bytes;
	pthread_mutex_t lock; // guards the rest
	CURL *idle[MAX_IDLE_CONNECTIONS];
	size_t idle_count;
};

enum prospect { HOPELESS, WORTH_A_TRY, WORTH_A_SLOW_TRY };

static const struct {
	const char *code, *remedy;
} remedies[] = {
	{ "NoSuchBucket", "create the bucket, or correct --blobs" },
	{ "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID" },
	{ "SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY" },
	{ "InvalidToken", "check AWS_SESSION_TOKEN" },
	{ "ExpiredToken", "restart with a new AWS_SESSION_TOKEN" },
	{ "AccessDenied", "the credentials must allow listing, getting, putting and deleting" },
	{ "PermanentRedirect", "set AWS_REGION to the bucket's region" },
	{ "AuthorizationHeaderMalformed", "set AWS_REGION to the bucket's region" },
	{ "RequestTimeTooSkewed", "set this host's clock" },
};

struct td_error *td_s3_open(const char *location, struct td_s3 **ret)
{
	TD_CLEANUP(td_s3_closep) struct td_s3 *s3 = NULL;
	TD_TRY_ALLOC(s3, malloc(sizeof(*s3)));
	*s3 = (struct td_s3){ .lock = PTHREAD_MUTEX_INITIALIZER };
	TD_TRY(td_s3_config_read(location, &s3->config));
	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		return td_error_new(TD_INTERNAL, "cannot start libcurl");
	*ret = TD_TAKE(s3);
	return NULL;
}

void td_s3_close(struct td_s3 *s3)
{
	while (s3->idle_count)
		curl_easy_cleanup(s3->idle[--s3->idle_count]);
	td_s3_config_deinit(&s3->config);
	free(s3);
}

const struct td_s3_config *td_s3_get_config(const struct td_s3 *s3)
{
	return &s3->config;
}

void td_s3_interrupt(struct td_s3 *s3)
{
	s3->is_interrupted = true;
}

static CURL *borrow_connection(struct td_s3 *s3)
{
	pthread_mutex_lock(&s3->lock);
	CURL *curl = s3->idle_count ? s3->idle[--s3->idle_count] : NULL;
	pthread_mutex_unlock(&s3->lock);
	return curl ?: curl_easy_init();
}

static void return_connection(struct td_s3 *s3, CURL *curl)
{
	curl_easy_reset(curl);
	pthread_mutex_lock(&s3->lock);
	if (s3->idle_count < MAX_IDLE_CONNECTIONS)
		s3->idle[s3->idle_count++] = TD_TAKE(curl);
	pthread_mutex_unlock(&s3->lock);
	curl_easy_cleanup(curl);
}

static struct td_error *explain_silence(const struct td_s3_outcome *outcome, enum prospect *ret)
{
	bool is_distrusted = outcome->result == CURLE_PEER_FAILED_VERIFICATION ||
			     outcome->result == CURLE_SSL_CACERT_BADFILE;
	*ret = outcome->result == CURLE_OPERATION_TIMEDOUT ? WORTH_A_SLOW_TRY : WORTH_A_TRY;
	if (is_distrusted)
		*ret = HOPELESS;
	return td_error_new(
		TD_UNAVAILABLE, "cannot reach the object store: %s%s",
		*outcome->detail ? outcome->detail : curl_easy_strerror(outcome->result),
		is_distrusted ? "; name its authority's certificate in AWS_CA_BUNDLE" : "");
}

static const char *find_remedy(long status, const char *code)
{
	for (size_t i = 0; i < TD_COUNT(remedies); i++)
		if (td_text_equal(code, remedies[i].code))
			return remedies[i].remedy;
	if (*code || status >= 500)
		return NULL;
	// A reply to HEAD has no body, and so no code.
	return status == 400 || status == 403 ? "check the credentials, which may have expired" :
						"check that the endpoint is an S3 service";
}

// Only the code is passed on. The rest of S3's report may quote the credentials.
static struct td_error *explain_refusal(const struct td_s3_request *request, long status,
					struct td_s3_reply *reply, enum prospect *ret)
{
	TD_AUTO_FREE char *code = td_xml_find(&reply->text, "Code");
	for (size_t i = 0; code && isalnum((uint8_t)code[i]) && i + 1 < sizeof(reply->code); i++)
		reply->code[i] = code[i];
	if (status == 404 && request->blob &&
	    (td_text_equal(request->method, "HEAD") || td_text_equal(code, "NoSuchKey")))
		return td_error_new(TD_NOT_FOUND, "the blob %s is not in the store",
				    request->blob->hex);
	if (status == 200 || status == 408 || status == 429 || status >= 500 ||
	    td_text_equal(code, "RequestTimeout") || td_text_equal(code, "OperationAborted") ||
	    td_text_equal(code, "XAmzContentSHA256Mismatch"))
		*ret = WORTH_A_TRY;
	const char *remedy = find_remedy(status, reply->code);
	return td_error_new(TD_UNAVAILABLE, "the object store answered %s with %ld%s%s%s%s",
			    request->method, status, *reply->code ? " " : "", reply->code,
			    remedy ? ": " : "", remedy ?: "");
}

static bool is_success(const struct td_s3_request *request, long status,
		       const struct td_s3_reply *reply)
{
	if (request->range_bytes)
		return status == 206 && reply->text.size == request->range_bytes;
	if (status != 200)
		return status == 204 && td_text_equal(request->method, "DELETE");
	TD_AUTO_FREE char *found = td_xml_find(&reply->text, request->expected ?: "Error");
	return request->expected ? found != NULL : !found;
}

static struct td_error *try_once(struct td_s3 *s3, const struct td_s3_request *request,
				 struct td_s3_reply *reply, enum prospect *ret)
{
	td_s3_reply_deinit(reply);
	*reply = (struct td_s3_reply){ 0 };
	*ret = HOPELESS;
	CURL *curl;
	TD_TRY_ALLOC(curl, borrow_connection(s3));
	struct td_s3_outcome outcome = { 0 };
	struct td_error *err =
		td_s3_transfer(curl, &s3->config, &s3->is_interrupted, request, reply, &outcome);
	return_connection(s3, curl);
	s3->requests++;
	TD_TRY(err);
	s3->is_silent = outcome.result == CURLE_OPERATION_TIMEDOUT;
	if (outcome.result)
		return explain_silence(&outcome, ret);
	if (!is_success(request, outcome.status, reply))
		return explain_refusal(request, outcome.status, reply, ret);
	if (request->target && strcmp(outcome.received.hex, request->blob->hex) != 0) {
		// It is packed, or damaged.
		err = td_blob_check_file(*request->target, request->blob);
		*ret = err ? WORTH_A_SLOW_TRY : HOPELESS;
		return err;
	}
	s3->sent_bytes += request->body ? request->body->size_bytes : 0;
	return NULL;
}

struct td_error *td_s3_call(struct td_s3 *s3, const struct td_s3_request *request,
			    struct td_s3_reply *reply)
{
	TD_AUTO_S3_REPLY struct td_s3_reply unwanted = { 0 };
	unsigned max_slow_tries = s3->is_silent ? 1 : MAX_SLOW_TRIES;
	for (unsigned tries = 1, slow_tries = 0, pause_ms = FIRST_PAUSE_MS;;
	     tries++, pause_ms *= 2) {
		enum prospect prospect;
		struct td_error *err = try_once(s3, request, reply ?: &unwanted, &prospect);
		if (reply)
			reply->was_repeated = tries > 1;
		slow_tries += prospect == WORTH_A_SLOW_TRY;
		if (prospect == HOPELESS || request->is_probe || tries == MAX_TRIES ||
		    slow_tries == max_slow_tries || s3->is_interrupted)
			return err;
		td_error_free(err);
		s3->retries++;
		usleep(pause_ms * 500 + arc4random_uniform(pause_ms * 500));
	}
}

struct td_error *td_s3_text_body(const char *text, struct td_s3_body *ret)
{
	*ret = (struct td_s3_body){ text, .size_bytes = strlen(text) };
	return td_hash_bytes(text, ret->size_bytes, &ret->digest);
}

void td_s3_write_escaped(struct td_writer *out, const char *text)
{
	for (const char *c = text; *c; c++)
		td_writef(out, isalnum((uint8_t)*c) || strchr("-._~", *c) ? "%c" : "%%%02X",
			  (uint8_t)*c);
}

void td_s3_write_metrics(struct td_s3 *s3, struct td_writer *out)
{
	td_write_counter(out, "s3_requests_total", s3->requests, "Requests to the object store.");
	td_write_counter(out, "s3_retries_total", s3->retries,
			 "Those that repeated one that had failed.");
	td_write_counter(out, "s3_sent_bytes_total", s3->sent_bytes,
			 "What the object store has accepted.");
}
