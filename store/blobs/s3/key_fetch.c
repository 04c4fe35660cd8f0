#include "store/blobs/s3/key_fetch.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "store/blobs/s3/http.h"

#define TIMEOUT_MS 5000L
#define MAX_TEXT_BYTES (64 << 10) // of a token, and of a reply
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

TD_DEFINE_CLEANUP(CURL, curl_easy_cleanup)

// The platform replaces the file before its token expires, so it is read each time.
static struct td_error *read_token_file(const char *path, char **ret)
{
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot read the token in '%s'", path);
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, calloc(1, MAX_TEXT_BYTES + 1));
	size_t size;
	TD_TRY(td_error_wrap(td_read_all(fd, text, MAX_TEXT_BYTES, &size),
			     "cannot read the token in '%s'", path));
	if (size == MAX_TEXT_BYTES || strlen(text) != size)
		return td_error_new(TD_INVALID, "'%s' is too long for a token, or is not text",
				    path);
	size_t mark = td_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	TD_TRY_ALLOC(*ret, td_trimmed(text + mark));
	return **ret ? NULL : td_error_new(TD_INVALID, "'%s' holds no token", path);
}

static size_t take_reply(char *data, size_t size, size_t count, void *context)
{
	struct td_writer *reply = context;
	td_write(reply, data, size * count);
	return reply->size > MAX_TEXT_BYTES ? 0 : size * count;
}

static struct td_error *ask(CURL *curl, enum td_s3_key_kind kind, struct td_s3_keys *keys)
{
	TD_AUTO_WRITER struct td_writer reply = { 0 };
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
	CURLcode result = curl_easy_perform(curl);
	if (result)
		return td_error_new(TD_UNAVAILABLE, "%s",
				    result == CURLE_WRITE_ERROR ? "its reply is too long" :
								  curl_easy_strerror(result));
	TD_TRY(td_writer_finish(&reply));
	long status = 0;
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	return td_s3_keys_read(kind, status, &reply, keys);
}

static struct td_error *ask_container(CURL *curl, const char *token, struct td_s3_keys *keys)
{
	if (token && strpbrk(token, "\r\n"))
		return td_error_new(TD_INVALID, "the authorization token has several lines");
	TD_CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
	if (token)
		TD_TRY(td_s3_add_header(&headers, "Authorization", token));
	// The agent is on this host, and a proxy would see the keys.
	if (curl_easy_setopt(curl, CURLOPT_PROXY, "") ||
	    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers))
		return td_error_no_memory();
	return ask(curl, TD_S3_CONTAINER, keys);
}

static struct td_error *assume_role(CURL *curl, const struct td_s3_key_source *source,
				    const char *token, struct td_s3_keys *keys)
{
	TD_AUTO_WRITER struct td_writer form = { 0 };
	td_write_text(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
	td_s3_write_escaped(&form, source->role);
	td_write_text(&form, "&RoleSessionName=");
	td_s3_write_escaped(&form, source->session_name ?: "tracedepot");
	td_write_text(&form, "&WebIdentityToken=");
	td_s3_write_escaped(&form, token);
	TD_TRY(td_writer_finish(&form));
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, form.data);
	return ask(curl, TD_S3_WEB_IDENTITY, keys);
}

static struct td_error *fetch_for_role(const struct td_s3_config *config, struct td_s3_keys *keys)
{
	const struct td_s3_key_source *source = &config->source;
	TD_AUTO_FREE char *token = NULL;
	if (source->token_file)
		TD_TRY(read_token_file(source->token_file, &token));
	TD_CLEANUP(curl_easy_cleanupp) CURL *curl = NULL;
	TD_TRY_ALLOC(curl, curl_easy_init());
	TD_TRY(td_s3_set_url(curl, source->url, config->ca_bundle));
	return source->kind == TD_S3_CONTAINER ? ask_container(curl, token ?: source->token, keys) :
						 assume_role(curl, source, token, keys);
}

struct td_error *td_s3_keys_fetch(const struct td_s3_config *config, struct td_s3_keys *keys)
{
	const struct td_s3_key_source *source = &config->source;
	if (source->kind == TD_S3_FIXED_KEYS)
		return td_s3_keys_set(keys, source->key_id, source->secret, source->session_token);
	TD_CLEANUP(td_error_freep) struct td_error *err = fetch_for_role(config, keys);
	if (!err)
		return NULL;
	return td_error_new(TD_UNAVAILABLE, "cannot get the role's credentials from %s: %s",
			    source->kind == TD_S3_CONTAINER ? "the container's endpoint" : "STS",
			    err->message);
}
