// Where requests would go, and how replies are read. Nothing here uses the network.
#include "base/text.h"
#include "store/blobs/s3/client.h"
#include "store/blobs/s3/http.h"
#include "store/blobs/s3/xml.h"
#include "tests/unit/kit/check.h"

#define NO_KEYS "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="
#define CONTAINER(url)                                             \
	{                                                          \
		NO_KEYS, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" url \
	}
#define WEB_IDENTITY NO_KEYS, "AWS_WEB_IDENTITY_TOKEN_FILE=token"
#define ROLE WEB_IDENTITY, "AWS_ROLE_ARN=a"
#define RELATIVE(path) ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=" path)
#define MAX_VARIABLES 6

static struct config_case {
	const char *location, *variables[MAX_VARIABLES];
	const char *url, *prefix; // or NULL and a part of the error
} cases[] = {
	{ "s3://ci", {}, "https://ci.s3.us-east-1.amazonaws.com", "" },
	{ "s3://ci/a/b/",
	  { "AWS_REGION=eu-west-1", "AWS_DEFAULT_REGION=us-west-2" },
	  "https://ci.s3.eu-west-1.amazonaws.com",
	  "a/b/" },
	{ "s3://c.i/",
	  { "AWS_REGION=", "AWS_DEFAULT_REGION=cn-north-1" },
	  "https://s3.cn-north-1.amazonaws.com.cn/c.i",
	  "" },
	{ "s3://ci/a", { "AWS_ENDPOINT_URL=http://[::1]:1/" }, "http://[::1]:1/ci", "a/" },
	{ "s3://ci/b",
	  { "AWS_ENDPOINT_URL=http://localhost:1", "AWS_ENDPOINT_URL_S3=https://localhost:2" },
	  "https://localhost:2/ci",
	  "b/" },
	{ "s3://", {}, NULL, "--blobs takes" },
	{ "s3:///a", {}, NULL, "--blobs takes" },
	{ "/var/blobs", {}, NULL, "--blobs takes" },
	{ "s3://ci/a//b", {}, NULL, "--blobs takes" },
	{ "s3://ci/../other", {}, NULL, "--blobs takes" },
	{ "s3://ci/a?b", {}, NULL, "--blobs takes" },
	{ "s3://key:secret@ci", {}, NULL, "--blobs takes" },
	{ "s3://no-secret", { "AWS_SECRET_ACCESS_KEY=" }, NULL, "set AWS_ACCESS_KEY_ID and" },
	{ "s3://no-keys", { NO_KEYS }, NULL, "S3 needs credentials" },
	{ "s3://v6", CONTAINER("http://[::1]:1/a"), "https://v6.s3.us-east-1.amazonaws.com", "" },
	{ "s3://unlisted", CONTAINER("http://a.localhost/"), NULL, "on loopback" },
	{ "s3://disguised", CONTAINER("http://localhost:1@a.localhost/"), NULL, "on loopback" },
	{ "s3://unclosed", CONTAINER("http://[::1"), NULL, "on loopback" },
	{ "s3://ftp", CONTAINER("ftp://localhost/"), NULL, "on loopback" },
	{ "s3://no-path", { NO_KEYS, RELATIVE("@localhost/") }, NULL, "begins with '/'" },
	{ "s3://no-role", { WEB_IDENTITY }, NULL, "needs AWS_ROLE_ARN" },
	{ "s3://no-sts", { ROLE, "AWS_ENDPOINT_URL_STS=localhost" }, NULL, "_STS take a URL" },
	{ "s3://sts-region", { ROLE, "AWS_REGION=localhost/" }, NULL, "is no region" },
	{ "s3://token", { "AWS_SESSION_TOKEN=a\r\nb: c" }, NULL, "AWS_SESSION_TOKEN has white" },
	{ "s3://region", { "AWS_REGION=a/b" }, NULL, "is no region" },
	{ "s3://scheme", { "AWS_ENDPOINT_URL=localhost:1" }, NULL, "take a URL" },
	{ "s3://user", { "AWS_ENDPOINT_URL=http://a:b@localhost" }, NULL, "without a user" },
	{ "s3://bundle", { "AWS_CA_BUNDLE=/absent" }, NULL, "cannot read AWS_CA_BUNDLE" },
};

static void set_environment(const char *const variables[MAX_VARIABLES])
{
	clearenv();
	setenv("AWS_ACCESS_KEY_ID", "key", 1);
	setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
	for (size_t i = 0; i < MAX_VARIABLES && variables[i]; i++)
		putenv((char *)variables[i]);
}

static void check_config(void **state)
{
	const struct config_case *c = *state;
	set_environment(c->variables);
	TD_CLEANUP(td_s3_config_deinit) struct td_s3_config config = { 0 };
	if (!c->url) {
		assert_fails(td_s3_config_read(c->location, &config), TD_BAD_ARGUMENT, c->prefix);
		return;
	}
	assert_ok(td_s3_config_read(c->location, &config));
	assert_string_equal(config.bucket_url, c->url);
	assert_string_equal(config.prefix, c->prefix);
}

static void a_role_is_sought_where_amazons_libraries_seek_it(void **state)
{
	(void)state;
	static const struct {
		const char *variables[MAX_VARIABLES], *url;
	} sources[] = {
		{ { ROLE }, "https://sts.us-east-1.amazonaws.com" },
		{ { ROLE, "AWS_REGION=eu-west-1", RELATIVE("/a") },
		  "https://sts.eu-west-1.amazonaws.com" },
		{ { ROLE, "AWS_DEFAULT_REGION=cn-north-1" },
		  "https://sts.cn-north-1.amazonaws.com.cn" },
		{ { ROLE, "AWS_ENDPOINT_URL_S3=http://localhost:1" },
		  "https://sts.us-east-1.amazonaws.com" },
		{ { ROLE, "AWS_ENDPOINT_URL=http://localhost:1" }, "http://localhost:1" },
		{ { ROLE, "AWS_ENDPOINT_URL=http://localhost:1",
		    "AWS_ENDPOINT_URL_STS=http://localhost:2" },
		  "http://localhost:2" },
		{ { NO_KEYS, RELATIVE("/v2/a?b") }, "http://169.254.170.2/v2/a?b" },
		{ { NO_KEYS, RELATIVE("/a"),
		    "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://localhost/" },
		  "http://169.254.170.2/a" },
		{ CONTAINER("http://localhost:1/a"), "http://localhost:1/a" },
		{ { RELATIVE("/a") }, "fixed keys" },
	};
	for (size_t i = 0; i < TD_COUNT(sources); i++) {
		set_environment(sources[i].variables);
		TD_CLEANUP(td_s3_config_deinit) struct td_s3_config config = { 0 };
		assert_ok(td_s3_config_read("s3://ci", &config));
		assert_string_equal(config.source.url ?: "fixed keys", sources[i].url);
	}
}

static void only_whole_documents_are_read(void **state)
{
	(void)state;
	const char *whole = "\n <?xml version='1.0'?><R><Id>a&amp;b+/=</Id><Id>2</Id></R>";
	for (size_t size = 0; size <= strlen(whole); size++) {
		TD_AUTO_WRITER struct td_writer xml = { 0 };
		td_write(&xml, whole, size);
		assert_ok(td_writer_finish(&xml));
		TD_AUTO_FREE char *id = td_xml_find(&xml, "Id");
		assert_true(td_text_equal(id, whole[size] ? NULL : "a&b+/="));
	}
}

static void queries_are_escaped_as_they_are_signed(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_s3_write_escaped(&out, "aZ9-._~ +/=&\xc3\xa9");
	assert_ok(td_writer_finish(&out));
	assert_string_equal(out.data, "aZ9-._~%20%2B%2F%3D%26%C3%A9");
}

int main(void)
{
	struct CMUnitTest tests[3 + TD_COUNT(cases)] = {
		cmocka_unit_test(a_role_is_sought_where_amazons_libraries_seek_it),
		cmocka_unit_test(only_whole_documents_are_read),
		cmocka_unit_test(queries_are_escaped_as_they_are_signed),
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++)
		tests[3 + i] = (struct CMUnitTest){ cases[i].location, check_config,
						    .initial_state = &cases[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
