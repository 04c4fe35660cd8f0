#include "store/blobs/s3/config.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define SCHEME "s3://"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"
#define MAX_LOCATION_BYTES 512
#define MAX_REGION_BYTES 63
#define ECS_AGENT "169.254.170.2"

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

bool td_s3_is_word(const char *text)
{
	for (const char *c = text; c && *c; c++)
		if (*c <= ' ' || *c > '~')
			return false;
	return text && *text;
}

// What is empty counts as unset.
static const char *read_text(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

// The value stays out of the message: it may be a secret.
static struct td_error *read_word(const char *name, const char **ret)
{
	const char *value = read_text(name);
	if (*ret || !value)
		return NULL;
	if (!td_s3_is_word(value))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"%s has white space or a character that is not ASCII: remove it", name);
	*ret = value;
	return NULL;
}

static struct td_error *read_variables(struct td_s3_config *config)
{
	TD_TRY(read_word("AWS_REGION", &config->region));
	TD_TRY(read_word("AWS_DEFAULT_REGION", &config->region));
	config->region = config->region ?: "us-east-1";
	if (!consists_of(config->region, NAME_CHARACTERS) ||
	    strlen(config->region) > MAX_REGION_BYTES)
		return td_error_new(TD_BAD_ARGUMENT,
				    "'%.80s' is no region: set AWS_REGION to one such as eu-west-1",
				    config->region);
	const char *bundle = config->ca_bundle = read_text("AWS_CA_BUNDLE");
	if (bundle && access(bundle, R_OK) < 0)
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

static const char *domain_of(const char *region)
{
	if (td_starts_with(region, "eusc-"))
		return "amazonaws.eu";
	return td_starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

static struct td_error *read_web_identity(struct td_s3_key_source *source, const char *region)
{
	source->kind = TD_S3_WEB_IDENTITY;
	const char *endpoint = NULL;
	TD_TRY(read_word("AWS_ROLE_ARN", &source->role));
	TD_TRY(read_word("AWS_ROLE_SESSION_NAME", &source->session_name));
	TD_TRY(read_word("AWS_ENDPOINT_URL_STS", &endpoint));
	TD_TRY(read_word("AWS_ENDPOINT_URL", &endpoint));
	if (!source->role)
		return td_error_new(TD_BAD_ARGUMENT,
				    "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN too");
	if (endpoint && !is_endpoint(endpoint))
		return td_error_new(TD_BAD_ARGUMENT,
				    "AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_STS take a URL such as "
				    "https://HOST:PORT, without a user or a query");
	TD_TRY_ALLOC(source->url,
		     endpoint ? strdup(endpoint) :
				td_format("https://sts.%s.%s", region, domain_of(region)));
	return NULL;
}

// Plain HTTP may go to this host, and to the agents of ECS and EKS on it.
static bool is_container_endpoint(const char *url)
{
	static const char *const hosts[] = { "localhost", "[::1]", ECS_AGENT, "169.254.170.23",
					     "[fd00:ec2::23]" };
	if (!td_starts_with(url, "http://"))
		return td_starts_with(url, "https://");
	const char *start = url + strlen("http://");
	size_t length = *start == '[' ? strcspn(start, "]") + 1 : strcspn(start, ":/");
	char host[32];
	snprintf(host, sizeof(host), "%.*s", (int)length, start);
	const char *rest = start + strlen(host);
	if (*rest == ':')
		rest += 1 + strspn(rest + 1, "0123456789");
	struct in_addr address;
	bool is_local = inet_pton(AF_INET, host, &address) == 1 &&
			ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
	for (size_t i = 0; i < TD_COUNT(hosts); i++)
		is_local |= td_text_equal(host, hosts[i]);
	return is_local && (!*rest || *rest == '/');
}

// A `path` at the agent of ECS comes before a `url`. One of them may be NULL.
static struct td_error *read_container(struct td_s3_key_source *source, const char *path,
				       const char *url)
{
	source->kind = TD_S3_CONTAINER;
	source->token = read_text("AWS_CONTAINER_AUTHORIZATION_TOKEN");
	source->token_file = read_text("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
	// Anything else would become part of the host's name.
	if (path && *path != '/')
		return td_error_new(
			TD_BAD_ARGUMENT,
			"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI takes a path that begins with '/'");
	TD_TRY_ALLOC(source->url, path ? td_format("http://" ECS_AGENT "%s", path) : strdup(url));
	if (!is_container_endpoint(source->url))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"AWS_CONTAINER_CREDENTIALS_FULL_URI takes an https:// URL, or an "
			"http:// one on loopback or at the agent of ECS or EKS");
	return NULL;
}

// In the order of Amazon's own libraries.
static struct td_error *find_key_source(struct td_s3_key_source *source, const char *region)
{
	TD_TRY(read_word("AWS_ACCESS_KEY_ID", &source->key_id));
	TD_TRY(read_word("AWS_SECRET_ACCESS_KEY", &source->secret));
	TD_TRY(read_word("AWS_SESSION_TOKEN", &source->session_token));
	if (source->key_id && source->secret)
		return NULL;
	if (source->key_id || source->secret)
		return td_error_new(TD_BAD_ARGUMENT,
				    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY together");
	source->token_file = read_text("AWS_WEB_IDENTITY_TOKEN_FILE");
	if (source->token_file)
		return read_web_identity(source, region);
	const char *path = NULL, *url = NULL;
	TD_TRY(read_word("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", &path));
	TD_TRY(read_word("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url));
	if (path || url)
		return read_container(source, path, url);
	return td_error_new(
		TD_BAD_ARGUMENT,
		"S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
		"or give a role through a web identity or a container's endpoint");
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
	const char *domain = domain_of(region);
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
	TD_TRY(find_key_source(&config->source, config->region));
	return find_bucket(config, bucket);
}

void td_s3_config_deinit(struct td_s3_config *config)
{
	free(config->name);
	free(config->bucket_url);
	free(config->prefix);
	free(config->source.url);
}
