#include "store/blobs/s3/keys.h"

#include <ctype.h>
#include <time.h>

#include "base/json_parse.h"
#include "store/blobs/s3/xml.h"

struct td_error *td_s3_keys_set(struct td_s3_keys *keys, const char *id, const char *secret,
				const char *session_token)
{
	TD_TRY_ALLOC(keys->id, strdup(id));
	TD_TRY_ALLOC(keys->secret, strdup(secret));
	if (session_token)
		TD_TRY_ALLOC(keys->session_token, strdup(session_token));
	return NULL;
}

void td_s3_keys_deinit(struct td_s3_keys *keys)
{
	free(keys->id);
	free(keys->secret);
	free(keys->session_token);
	*keys = (struct td_s3_keys){ 0 };
}

// "2031-01-31T09:30:00Z", perhaps with a fraction, or another zone.
static bool parse_time(const char *text, int64_t *ret_ms)
{
	struct tm tm = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &tm);
	rest = rest ? strptime(rest + strspn(rest, ".0123456789"), "%z", &tm) : NULL;
	long zone_seconds = tm.tm_gmtoff;
	*ret_ms = (timegm(&tm) - zone_seconds) * 1000;
	return rest && !*rest;
}

// They go into headers, so they must be words.
static struct td_error *accept_keys(struct td_s3_keys *keys, const char *id, const char *secret,
				    const char *token, const char *expiry)
{
	if (!td_s3_is_word(id) || !td_s3_is_word(secret) || (token && !td_s3_is_word(token)))
		return td_error_new(TD_UNAVAILABLE, "its reply holds no valid credentials");
	if (expiry && !parse_time(expiry, &keys->expires_at_ms))
		return td_error_new(TD_UNAVAILABLE, "the Expiration in its reply is no time");
	return td_s3_keys_set(keys, id, secret, token);
}

static struct td_error *read_json(const struct td_writer *reply, struct td_s3_keys *keys)
{
	struct td_json_parsed parsed;
	TD_TRY(td_json_parse(reply->data ?: "", 0, &parsed));
	TD_AUTO_JSON struct json_object *json = parsed.value;
	return accept_keys(keys, td_get_string(json, "AccessKeyId"),
			   td_get_string(json, "SecretAccessKey"), td_get_string(json, "Token"),
			   td_get_string(json, "Expiration"));
}

static struct td_error *read_xml(const struct td_writer *reply, struct td_s3_keys *keys)
{
	TD_AUTO_FREE char *id = td_xml_find(reply, "AccessKeyId");
	TD_AUTO_FREE char *secret = td_xml_find(reply, "SecretAccessKey");
	TD_AUTO_FREE char *session_token = td_xml_find(reply, "SessionToken");
	TD_AUTO_FREE char *expiry = td_xml_find(reply, "Expiration");
	return accept_keys(keys, id, secret, session_token, expiry);
}

// Only the code is passed on. The rest may quote the token.
static struct td_error *read_refusal(long status, const struct td_writer *reply)
{
	TD_AUTO_FREE char *code = td_xml_find(reply, "Code");
	int length = 0;
	while (code && length < 48 && isalpha((uint8_t)code[length]))
		length++;
	return td_error_new(TD_UNAVAILABLE, "it answered %ld%s%.*s", status, length ? " " : "",
			    length, code ?: "");
}

struct td_error *td_s3_keys_read(enum td_s3_key_kind kind, long status,
				 const struct td_writer *reply, struct td_s3_keys *keys)
{
	if (status != 200)
		return read_refusal(status, reply);
	return kind == TD_S3_CONTAINER ? read_json(reply, keys) : read_xml(reply, keys);
}
