// What STS or a container's agent replies. Keys that are accepted are safe in a header.
#include "store/blobs/s3/keys.h"
#include "tests/fuzz/fuzz.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const seeds[] = {
		"{\"AccessKeyId\":\"A\",\"SecretAccessKey\":\"s\\/+\",\"Token\":\"t=\",\"Expiration\":\"2031-01-31T09:30:00Z\"}",
		"{\"AccessKeyId\":\"A\",\"SecretAccessKey\":\"s\",\"Token\":\"a\\u000d\\nb: c\"}",
		"<R><AccessKeyId>A</AccessKeyId><SecretAccessKey>s&amp;</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2031-01-31T09:30:00.25-02:00</Expiration></R>",
		"<?xml version='1.0'?><Error><Code>ExpiredToken</Code><Message>t</Message></Error>",
	};
	td_write_text(out, seeds[number % TD_COUNT(seeds)]);
	return NULL;
}

static struct td_error *read_as(enum td_s3_key_kind kind, long status,
				const struct td_writer *reply)
{
	TD_CLEANUP(td_s3_keys_deinit) struct td_s3_keys keys = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_s3_keys_read(kind, status, reply, &keys);
	if (err) {
		FUZZ_CHECK(!strpbrk(err->message, "\r\n"));
		return TD_TAKE(err);
	}
	FUZZ_CHECK(status == 200 && td_s3_is_word(keys.id) && td_s3_is_word(keys.secret));
	FUZZ_CHECK(!keys.session_token || td_s3_is_word(keys.session_token));
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_WRITER struct td_writer reply = { 0 };
	if (input.size)
		td_write(&reply, input.data, input.size);
	TD_TRY(td_writer_finish(&reply));
	fuzz_judge(read_as(TD_S3_CONTAINER, 200, &reply));
	fuzz_judge(read_as(TD_S3_WEB_IDENTITY, 200, &reply));
	fuzz_judge(read_as(TD_S3_WEB_IDENTITY, 403, &reply));
	return NULL;
}
