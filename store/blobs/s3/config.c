#include "store/blobs/s3/config.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define SCHEME "s3://"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define MAX_LOCATION_BYTES 512
#define MAX_REGION_BYTES 63

static bool consists_of(const char *text, const char *characters)
{
	return !text[strspn(text, characters)];
}

static int length_without_slashes(const char *text)
{
	size_t length = strlen(text);
	while (length && text[length - 1] == '/')
		length--;
	return (int)length;
}

// What is empty counts as unset. The value stays out of the message: it may be a secret.
static struct td_error *read_word(const char *name, const char **ret)
{
	const char *value = getenv(name);
	if (*ret || !value || !*value)
		return NULL;
	for (const char *c = value; *c; c++)
		if (*c <= ' ' || *c > '~')
			return td_error_new(
				TD_BAD_ARGUMENT,
				"%s has white space or a character that is not ASCII: remove it",
				name);
	*ret = value;
	return NULL;
}

static struct td_error *read_variables(struct td_s3_config *config)
{
	TD_TRY(read_word("AWS_ACCESS_KEY_ID", &config->key_id));
	TD_TRY(read_word("AWS_SECRET_ACCESS_KEY", &config->secret));
	TD_TRY(read_word("AWS_SESSION_TOKEN", &config->session_token));
	if (!config->key_id || !config->secret)
		return td_error_new(TD_BAD_ARGUMENT,
				    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: credentials "
				    "for S3 are read from nowhere else");
	TD_TRY(read_word("AWS_REGION", &config->region));
	TD_TRY(read_word("AWS_DEFAULT_REGION", &config->region));
	config->region = config->region ?: "us-east-1";
	if (!consists_of(config->region, NAME_CHARACTERS) ||
	    strlen(config->region) > MAX_REGION_BYTES)
		return td_error_new(TD_BAD_ARGUMENT,
				    "'%.80s' is no region: set AWS_REGION to one such as eu-west-1",
				    config->region);
	const char *bundle = getenv("AWS_CA_BUNDLE");
	config->ca_bundle = bundle && *bundle ? bundle : NULL;
	if (config->ca_bundle && access(bundle, R_OK) < 0)
		return td_error_new(TD_BAD_ARGUMENT, "cannot read AWS_CA_BUNDLE, '%s': %m", bundle);
	return NULL;
}

static bool is_endpoint(const char *url)
{
	if (!td_starts_with(url, "http://") && !td_starts_with(url, "https://"))
		return false;
	const char *host = strstr(url, "//") + 2;
	return *host && *host != '/' && consists_of(host, NAME_CHARACTERS "/:[]");
}

static struct td_error *find_bucket(struct td_s3_config *config, const char *bucket)
{
	const char *endpoint = NULL;
	TD_TRY(read_word("AWS_ENDPOINT_URL_S3", &endpoint));
	TD_TRY(read_word("AWS_ENDPOINT_URL", &endpoint));
	if (endpoint && !is_endpoint(endpoint))
		return td_error_new(TD_BAD_ARGUMENT,
				    "AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3 take a URL such as "
				    "https://HOST:PORT, without a user or a query");
	const char *region = config->region;
	const char *domain = td_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
	if (endpoint)
		config->bucket_url =
			td_format("%.*s/%s", length_without_slashes(endpoint), endpoint, bucket);
	else if (consists_of(bucket, LOWER_CASE))
		config->bucket_url = td_format("https://%s.s3.%s.%s", bucket, region, domain);
	else // Amazon's certificate does not cover a name with more dots.
		config->bucket_url = td_format("https://s3.%s.%s/%s", region, domain, bucket);
	return config->bucket_url ? NULL : td_error_no_memory();
}

static bool is_location(const char *name)
{
	return td_starts_with(name, SCHEME) && strlen(name) <= MAX_LOCATION_BYTES &&
	       consists_of(name + strlen(SCHEME), NAME_CHARACTERS "/") &&
	       !strstr(name + strlen(SCHEME) - 1, "//") && !strstr(name, "/.");
}

struct td_error *td_s3_config_read(const char *location, struct td_s3_config *config)
{
	TD_TRY_ALLOC(config->name, td_format("%.*s", length_without_slashes(location), location));
	if (!is_location(config->name))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--blobs takes s3://BUCKET or s3://BUCKET/PREFIX, with names of "
			"letters, digits, '-', '_' and '.' that do not begin with '.'");
	const char *start = config->name + strlen(SCHEME), *end = strchrnul(start, '/');
	TD_TRY_ALLOC(config->prefix, *end ? td_format("%s/", end + 1) : strdup(""));
	TD_AUTO_FREE char *bucket = NULL;
	TD_TRY_ALLOC(bucket, strndup(start, (size_t)(end - start)));
	TD_TRY(read_variables(config));
	return find_bucket(config, bucket);
}

void td_s3_config_deinit(struct td_s3_config *config)
{
	free(config->name);
	free(config->bucket_url);
	free(config->prefix);
}
