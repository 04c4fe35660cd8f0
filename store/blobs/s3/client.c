#include "store/blobs/s3/client.h"

#include <ctype.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/metrics.h"
#include "base/text.h"
#include "store/blobs/checks.h"
#include "store/blobs/s3/keyring.h"
#include "store/blobs/s3/transfer.h"
#include "store/blobs/s3/xml.h"

#define MAX_IDLE_CONNECTIONS 32
#define MAX_TRIES 5	   // with pauses of 1.5 s in all, at most
#define MAX_SLOW_TRIES 2   // those that time out, or bring a whole blob in vain
#define FIRST_PAUSE_MS 100 // at most, and at least half of it; then doubled
#define MAX_PAUSE_MS 5000U
#define THROTTLE_PATIENCE_MS 60000

struct td_s3 {
	struct td_s3_config config;
	struct td_s3_keyring keyring;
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
	bool blames_keys;
} remedies[] = {
	{ "NoSuchBucket", "create the bucket, or correct --blobs" },
	{ "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID", true },
	{ "SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY", true },
	{ "InvalidToken", "check AWS_SESSION_TOKEN", true },
	{ "ExpiredToken", "restart with a new AWS_SESSION_TOKEN", true },
	{ "AccessDenied", "the credentials must allow listing, getting, putting and deleting" },
	{ "PermanentRedirect", "set AWS_REGION to the bucket's region" },
	{ "AuthorizationHeaderMalformed", "set AWS_REGION to the bucket's region" },
	{ "RequestTimeTooSkewed", "set this host's clock" },
};

struct td_error *td_s3_open(const char *location, struct td_s3 **ret)
{
	TD_CLEANUP(td_s3_closep) struct td_s3 *s3 = NULL;
	TD_TRY_ALLOC(s3, malloc(sizeof(*s3)));
	*s3 = (struct td_s3){ .keyring = TD_S3_KEYRING_INIT(&s3->config),
			      .lock = PTHREAD_MUTEX_INITIALIZER };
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
	td_s3_keyring_deinit(&s3->keyring);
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

static const char *find_remedy(long status, const char *code, bool *ret_blames_keys)
{
	for (size_t i = 0; i < TD_COUNT(remedies); i++)
		if (td_text_equal(code, remedies[i].code)) {
			*ret_blames_keys = remedies[i].blames_keys;
			return remedies[i].remedy;
		}
	// A reply to HEAD has no body, and so no code.
	*ret_blames_keys = !*code && (status == 400 || status == 403);
	if (*code || status >= 500 || status == 429)
		return NULL;
	return *ret_blames_keys ? "check the credentials, which may have expired" :
				  "check that the endpoint is an S3 service";
}

// Only the code is passed on. The rest of S3's report may quote the credentials.
static struct td_error *explain_refusal(struct td_s3 *s3, const struct td_s3_request *request,
					long status, struct td_s3_reply *reply, enum prospect *ret)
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
	reply->is_throttled = status == 429 || td_text_equal(code, "SlowDown") ||
			      (status == 503 && td_text_equal(request->method, "HEAD"));
	bool blames_keys;
	const char *remedy = find_remedy(status, reply->code, &blames_keys);
	if (blames_keys && s3->config.source.kind != TD_S3_FIXED_KEYS) {
		td_s3_keyring_distrust(&s3->keyring);
		remedy = "it does not accept the role's credentials";
		*ret = WORTH_A_TRY;
	}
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
	TD_CLEANUP(td_s3_keys_deinit) struct td_s3_keys keys = { 0 };
	struct td_error *err = td_s3_keyring_get(&s3->keyring, &keys);
	if (err) {
		*ret = WORTH_A_TRY;
		return err;
	}
	CURL *curl;
	TD_TRY_ALLOC(curl, borrow_connection(s3));
	struct td_s3_outcome outcome = { 0 };
	err = td_s3_transfer(curl, &s3->config, &keys, &s3->is_interrupted, request, reply,
			     &outcome);
	return_connection(s3, curl);
	s3->requests++;
	TD_TRY(err);
	s3->is_silent = outcome.result == CURLE_OPERATION_TIMEDOUT;
	if (outcome.result)
		return explain_silence(&outcome, ret);
	if (!is_success(request, outcome.status, reply))
		return explain_refusal(s3, request, outcome.status, reply, ret);
	if (request->target && strcmp(outcome.received.hex, request->blob->hex) != 0) {
		// It is packed, or damaged.
		err = td_blob_check_file(*request->target, request->blob);
		*ret = err ? WORTH_A_SLOW_TRY : HOPELESS;
		return err;
	}
	s3->sent_bytes += request->body ? request->body->size_bytes : 0;
	return NULL;
}

// False if it is interrupted.
static bool pause_for(const struct td_s3 *s3, unsigned most_ms)
{
	uint64_t until_ms = td_monotonic_ms() + most_ms / 2 + arc4random_uniform(most_ms / 2);
	for (uint64_t now_ms; !s3->is_interrupted && (now_ms = td_monotonic_ms()) < until_ms;)
		usleep(1000 * (unsigned)TD_MIN(until_ms - now_ms, UINT64_C(100)));
	return !s3->is_interrupted;
}

struct td_error *td_s3_call(struct td_s3 *s3, const struct td_s3_request *request,
			    struct td_s3_reply *reply)
{
	TD_AUTO_S3_REPLY struct td_s3_reply unwanted = { 0 };
	reply = reply ?: &unwanted;
	unsigned max_slow_tries = s3->is_silent ? 1 : MAX_SLOW_TRIES;
	uint64_t began_ms = td_monotonic_ms();
	for (unsigned tries = 0, slow_tries = 0, pause_ms = FIRST_PAUSE_MS;;
	     pause_ms = TD_MIN(2 * pause_ms, MAX_PAUSE_MS)) {
		enum prospect prospect;
		struct td_error *err = try_once(s3, request, reply, &prospect);
		reply->was_repeated = pause_ms > FIRST_PAUSE_MS;
		bool sits_out = reply->is_throttled && !request->timeout_ms;
		tries += !sits_out;
		slow_tries += prospect == WORTH_A_SLOW_TRY;
		if (prospect == HOPELESS || request->is_probe || tries == MAX_TRIES ||
		    slow_tries == max_slow_tries ||
		    (sits_out && td_monotonic_ms() - began_ms > THROTTLE_PATIENCE_MS) ||
		    !pause_for(s3, pause_ms))
			return err;
		td_error_free(err);
		s3->retries++;
	}
}

void td_s3_write_metrics(struct td_s3 *s3, struct td_writer *out)
{
	td_write_counter(out, "s3_requests_total", s3->requests, "Requests to the object store.");
	td_write_counter(out, "s3_retries_total", s3->retries,
			 "Those that repeated one that had failed.");
	td_write_counter(out, "s3_sent_bytes_total", s3->sent_bytes,
			 "What the object store has accepted.");
}
