#include "base/mask.h"

#include "tests/unit/kit/check.h"

#define MAX_WORDS 16

// Words are separated by '^'.
static void assert_masks(const char *line, const char *expected)
{
	TD_AUTO_FREE char *copy = strdup(line);
	char *words[MAX_WORDS], *rest = copy;
	size_t count = 0;
	while (rest)
		words[count++] = strdup(strsep(&rest, "^"));
	assert_ok(td_mask_words(words, count));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	for (size_t i = 0; i < count; i++) {
		td_writef(&out, "%s%s", i ? "^" : "", words[i]);
		free(words[i]);
	}
	assert_ok(td_writer_finish(&out));
	assert_string_equal(out.data, expected);
}

static void secrets_are_masked_and_stay_so(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
		{ "t^--password=a b;c^x", "t^--password=***^x" },
		{ "t^--api-key^-a b^x", "t^--api-key^***^x" },
		{ "t^-token^a^--clientSecret=b^--APIKey=c",
		  "t^-token^***^--clientSecret=***^--APIKey=***" },
		{ "env^PGPASSWORD=a^SECRET_KEY_BASE=b^KEY2=c",
		  "env^PGPASSWORD=***^SECRET_KEY_BASE=***^KEY2=***" },
		{ "-Ddb.password=a^-DKEY=b^--env=DB_PASS=c&d",
		  "-Ddb.password=***^-DKEY=***^--env=DB_PASS=***" },
		{ "postgres://u:a@b@db/x^--url=redis://:a@db",
		  "postgres://u:***@db/x^--url=redis://:***@db" },
		{ "https://a@h/^s://u:a/b@h", "https://***@h/^s://u:***@h" },
		{ "https://0123456789abcdef01234567:x@h", "https://***:***@h" },
		{ "http://h/?a=1&access_token=b&c=2", "http://h/?a=1&access_token=***&c=2" },
		{ "-H^Authorization: Bearer a^-H^X-Api-Key:b c",
		  "-H^Authorization: Bearer ***^-H^X-Api-Key:***" },
		{ "sh^-c^t -u KEY=a -u 1x:b^-u^KEY=a:b",
		  "sh^-c^t -u KEY=*** -u 1x:***^-u^KEY=***" },
		{ "curl^-u^me:a^--user=me:b", "curl^-u^me:***^--user=me:***" },
		{ "{\"user\":\"u\",\"password\": \"a\\\"b\"}",
		  "{\"user\":\"u\",\"password\": \"***\"}" },
		{ "host=db password='a b' port=1", "host=db password='***' port=1" },
		{ "sh^-ec^TOKEN=a t --password b; u --key=\"c d\"|v",
		  "sh^-ec^TOKEN=*** t --password ***; u --key=\"***\"|v" },
		{ "sh^-c^t '--token=a b' \"--key\" 'c d' e\\ f",
		  "sh^-c^t '--token=***' \"--key\" '***' e\\ f" },
		{ "sh^-c^curl -H 'Authorization: Basic a' 'http://h?key=b' -u 'me:c' d",
		  "sh^-c^curl -H 'Authorization: Basic ***' 'http://h?key=***' -u 'me:***' d" },
		{ "sh^-c^t -d \"{\\\"token\\\":\\\"a\\\"}\" b",
		  "sh^-c^t -d \"{\\\"token\\\":\\\"***\\\"}\" b" },
		{ "sh^-c^KEY=$(echo a) t --token \\\n b", "sh^-c^KEY=*** t --token \\\n ***" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		assert_masks(cases[i][0], cases[i][1]);
		assert_masks(cases[i][1], cases[i][1]);
	}
}

static void harmless_words_stay(void **state)
{
	(void)state;
	static const char *const cases[] = {
		"t^--keyboard=us^--monkey^a^--tokenizer^b^MONKEY=c^--passes=3^PWD=/",
		"t^--password-file=a^--password-stdin^b^--no-password^c^--max-tokens^5",
		"t^--token^--verbose^--key=^token^a^",
		"t^--gtest_filter=Lexer.Token:Key.*^test_token.py::test_key^Token::parse^key.c:3",
		"http://h:80/a@b^http://[::1]/a@b^me@example.com^-u^1000:1000",
		"sh^-c^cat key; echo 'a token' \"$TOKEN\" --keyboard us",
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++)
		assert_masks(cases[i], cases[i]);
}

static void places_lie_in_order_within_any_text(void **state)
{
	(void)state;
	static const char *const pieces[] = { "--key", "token", "=",	" ",  "'", "\"",
					      "\\",    ":",	"a://", "@",  "(", "-u",
					      "&",     "x",	"/",	"\n", "-D" };
	unsigned seed = 1;
	for (int round = 0; round < 20000; round++) {
		TD_AUTO_WRITER struct td_writer text = { 0 };
		for (int i = 0; i < 1 + round % 12; i++)
			td_write_text(&text, pieces[(size_t)rand_r(&seed) % TD_COUNT(pieces)]);
		assert_ok(td_writer_finish(&text));
		TD_AUTO_FREE char *word = strdup(text.data);
		struct td_secret_places places = { 0 };
		assert_ok(td_find_secrets(&word, 1, &places));
		size_t done = 0;
		td_vec_each (place, &places.list) {
			assert_true(done <= place->start && place->start < place->end);
			done = place->end;
		}
		assert_true(done <= text.size);
		td_vec_free(&places.list);
	}
}

static void stored_text_is_masked_as_it_is_written(void **state)
{
	(void)state;
	static const char log[] = "a key=1\nKernel command line: ro rd.iscsi.password=a quiet\nb\n";
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_AUTO_FREE char *masked = td_masked_log(log);
	td_writef(&out, "%s", masked);
	td_json_raw_masked(&(struct td_json){ &out }, NULL,
			   "{\"c\":[\"/t\",\"--key\",\"a\"],\"d\":1}", "c");
	assert_ok(td_writer_finish(&out));
	assert_string_equal(out.data,
			    "a key=1\nKernel command line: ro rd.iscsi.password=*** quiet\nb\n"
			    "{\"c\":[\"/t\",\"--key\",\"***\"],\"d\":1}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_are_masked_and_stay_so),
		cmocka_unit_test(harmless_words_stay),
		cmocka_unit_test(places_lie_in_order_within_any_text),
		cmocka_unit_test(stored_text_is_masked_as_it_is_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
