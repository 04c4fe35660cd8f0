// Finding the description among an upload's files, and the files that its paths mean.
#include "tests/unit/kit/check.h"

#include "base/text.h"
#include "base/writer.h"
#include "tests/unit/kit/key_files.h"
#include "trace/bundle/binaries.h"
#include "trace/bundle/resolve.h"
#include "trace/intake/choice.h"

#define HEADER                                                                          \
	"{\"type\":\"intel-pt\",\"cpuInfo\":{\"vendor\":\"GenuineIntel\",\"family\":6," \
	"\"model\":85,\"stepping\":4},"
#define DESCRIBES "=" HEADER
#define IS_PROGRAM "=" OWN_PROGRAM
#define MAX_FILES 4

// A file is "PATH=KEY", or a path that is its own key. The list ends with NULL.
static struct td_listing list_files(const char *const *files)
{
	struct td_listing listing = { 0 };
	for (; *files; files++) {
		TD_AUTO_FREE char *path = strndup(*files, strcspn(*files, "="));
		const char *equals = strchr(*files, '=');
		assert_ok(td_listing_add(&listing, path, equals ? equals + 1 : path, 0));
	}
	td_listing_sort(&listing);
	return listing;
}

static void a_description_is_found_by_content(void **state)
{
	(void)state;
	static const struct {
		const char *files[MAX_FILES], *wanted, *found, *refusal;
	} cases[] = {
		{ { "a/b/crash" DESCRIBES, "x.pt" }, NULL, "a/b/crash" },
		{ { "package.json={}", "run.json" DESCRIBES }, NULL, "run.json" },
		{ { "trace.json=broken", "x.pt" }, NULL, "trace.json" },
		{ { "trace.json={\"traceEvents\":[]}", "pt.json" DESCRIBES }, NULL, "pt.json" },
		{ { "._t.json" DESCRIBES " ", "t.json" DESCRIBES }, NULL, "t.json" },
		{ { "copy.json" DESCRIBES, "trace.json" DESCRIBES }, NULL, "trace.json" },
		{ { "top/a/t" DESCRIBES, "top/b/t" DESCRIBES }, "./b/t", "top/b/t" },
		{ { "a/t" DESCRIBES, "b/t" DESCRIBES }, .refusal = "\"a/t\", \"b/t\"" },
		{ { "a/t" DESCRIBES, "b/t" DESCRIBES " " }, "t", .refusal = "several files" },
		{ { "a/t" DESCRIBES, "b/t" DESCRIBES }, "t", .refusal = "several files" },
		{ { "a/t" DESCRIBES }, "b/t", .refusal = "none of the files" },
		{ { "notes.txt=about " HEADER }, .refusal = "no file is a trace description" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(td_listing_deinit)
		struct td_listing listing = list_files(cases[i].files);
		struct td_choice choice = { 0 };
		struct td_error *err = td_choose(&listing, &key_files, cases[i].wanted, 4096,
						 &(struct td_warnings){ 0 }, &choice);
		if (cases[i].refusal) {
			bool has_candidates = strstr(cases[i].files[0], DESCRIBES);
			assert_fails(err, has_candidates ? TD_NEEDS_CHOICE : TD_INVALID,
				     cases[i].refusal);
		} else {
			assert_ok(err);
			assert_string_equal(choice.entry->path, cases[i].found);
		}
	}
}

struct outcome {
	struct td_bundle bundle;
	struct td_warnings warnings;
};

static void outcome_deinit(struct outcome *outcome)
{
	td_bundle_deinit(&outcome->bundle);
	td_warnings_deinit(&outcome->warnings);
}

static void assert_warning(const struct outcome *outcome, const char *code)
{
	assert_int_equal(outcome->warnings.list.count, code != NULL);
	if (code)
		assert_string_equal(outcome->warnings.list.items[0].code, code);
}

// The description lies in the folder "run", and has one process. `second` may be NULL.
static struct td_error *resolve(const char *const *files, const char *first, const char *second,
				const char *modules, struct outcome *outcome)
{
	TD_AUTO_FREE char *text = td_format(
		HEADER
		"\"processes\":[{\"pid\":1,\"threads\":[{\"tid\":1,\"iptTrace\":\"%s\"},{\"tid\":2,\"%s\":\"%s\"}],\"modules\":[%s]}]}",
		first, second ? "iptTrace" : "note", second ?: "", modules);
	TD_CLEANUP(td_listing_deinit) struct td_listing listing = list_files(files);
	const struct td_resolve_options options = { &listing, &key_files, "run/trace.json" };
	return td_resolve((struct td_bytes){ (const uint8_t *)text, strlen(text) }, &options,
			  &outcome->warnings, &outcome->bundle);
}

static void a_path_finds_its_file(void **state)
{
	(void)state;
	static const struct {
		const char *files[MAX_FILES], *path, *key, *warning;
	} cases[] = {
		{ { "run/x", "x" }, "x", "run/x" },
		{ { "run/x", "data/x" }, "../data/x", "data/x" },
		{ { "run/a/x", "run/b/x" }, ".//b/./x", "run/b/x" },
		{ { "run/a/x", "run/b/x" }, "C:\\\\out\\\\b\\\\x", "run/b/x" },
		{ { "run/a/x", "run/x" }, "/home/ci/a/x", "run/a/x" },
		{ { "run/x", "other/x" }, "/home/ci/x", "run/x" },
		{ { "run/a/x=same", "run/b/x=same" }, "x", "same" },
		{ { "run/caf\xe9"
		    "=latin" },
		  "café",
		  "latin" },
		{ { "other/x" }, "../../../x", "other/x", "file-found-elsewhere" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(outcome_deinit) struct outcome outcome = { 0 };
		assert_ok(resolve(cases[i].files, cases[i].path, NULL, "", &outcome));
		assert_string_equal(outcome.bundle.processes.items[0].threads.items[0].stream.file,
				    cases[i].key);
		assert_warning(&outcome, cases[i].warning);
	}
}

static void trace_data_is_never_guessed(void **state)
{
	(void)state;
	static const struct {
		const char *files[MAX_FILES], *first, *second, *fault;
	} cases[] = {
		{ { "run/ax" }, "x", NULL, "does not exist" },
		{ { "run/x" },
		  "x",
		  OWN_PROGRAM,
		  "threads/1/iptTrace: \"/proc/self/exe\" does not" },
		{ { "run/a/x", "run/b/x" }, "x", NULL, "fits several files" },
		{ { "run/a/x" }, "a/x", "b/x", "threads/1/iptTrace: \"b/x\" does not exist" },
		{ { "run/x" }, "a/x", "b/x", "and another path both fit" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(outcome_deinit) struct outcome outcome = { 0 };
		assert_fails(resolve(cases[i].files, cases[i].first, cases[i].second, "", &outcome),
			     TD_INVALID, cases[i].fault);
	}
}

static char *own_build_id(void)
{
	TD_CLEANUP(td_binaries_deinit) struct td_binaries binaries = { .files = &key_files };
	const struct td_binary *binary;
	assert_ok(td_binaries_inspect(&binaries, OWN_PROGRAM, &binary));
	return strdup(binary->build_id);
}

static void a_module_is_found_by_path_or_build_id(void **state)
{
	(void)state;
	TD_AUTO_FREE char *own = own_build_id();
	const struct {
		const char *files[MAX_FILES], *uuid, *key, *warning, *fault;
	} cases[] = {
		{ { "run/x", "bin/app" IS_PROGRAM }, "", OWN_PROGRAM },
		{ { "run/x", "renamed" IS_PROGRAM }, own, OWN_PROGRAM },
		{ { "run/x", "bin/app", "renamed" IS_PROGRAM }, own, OWN_PROGRAM },
		{ { "run/x", "renamed" IS_PROGRAM }, "" },
		{ { "run/x", "a/app", "b/app" }, "", .warning = "ambiguous-module" },
		{ { "run/x", "app" IS_PROGRAM }, "01234567", .fault = "/modules/0/uuid" },
		{ { "run/x", "app" }, "", .fault = "/modules/0/systemPath" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_FREE char *module = td_format(
			"{\"systemPath\":\"/usr/bin/app\",\"loadAddress\":4096,\"uuid\":\"%s\"}",
			cases[i].uuid);
		TD_CLEANUP(outcome_deinit) struct outcome outcome = { 0 };
		struct td_error *err = resolve(cases[i].files, "x", NULL, module, &outcome);
		if (cases[i].fault) {
			assert_fails(err, TD_INVALID, cases[i].fault);
			continue;
		}
		assert_ok(err);
		assert_true(td_text_equal(outcome.bundle.modules.items[0].file, cases[i].key));
		assert_warning(&outcome, cases[i].warning);
	}
}

// Absolute. Its few names end in each other, and sort on both sides of the slash.
static char *random_path(uint64_t *seed)
{
	static const char *const names[] = { "a", "b", "ab", "-b", ".a" };
	struct td_writer path = { 0 };
	for (uint64_t depth = 1 + random_below(seed, 4); depth; depth--)
		td_writef(&path, "/%s", names[random_below(seed, TD_COUNT(names))]);
	assert_ok(td_writer_finish(&path));
	return path.data;
}

// The slow way. Keys are absolute paths.
static struct td_match expected_match(const struct td_listing *listing, const char *path)
{
	struct td_match match = { 0 };
	for (const char *tail = path; tail && !match.entry; tail = strchr(tail + 1, '/')) {
		td_vec_each (entry, &listing->entries) {
			if (td_text_equal(entry->key, tail))
				return (struct td_match){ entry };
			if (!td_ends_with(entry->key, tail))
				continue;
			if (!match.entry)
				match.entry = entry;
			else if (!td_text_equal(entry->key, match.entry->key))
				match.rival = entry;
		}
	}
	return match;
}

static void matching_agrees_with_trying_every_tail(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 3000; round++) {
		uint64_t seed = round;
		TD_CLEANUP(td_listing_deinit) struct td_listing listing = { 0 };
		for (uint64_t count = random_below(&seed, 20); count; count--) {
			TD_AUTO_FREE char *file = random_path(&seed);
			assert_ok(td_listing_add(&listing, file, file, 0));
		}
		td_listing_sort(&listing);
		TD_AUTO_FREE char *path = random_path(&seed);
		struct td_match got, want = expected_match(&listing, path);
		assert_ok(td_listing_match(&listing, "", path, &got));
		assert_int_equal(!got.entry, !want.entry);
		assert_int_equal(!got.rival, !want.rival);
		if (got.entry && got.rival)
			assert_string_not_equal(got.entry->key, got.rival->key);
		if (got.entry && want.entry && !want.rival)
			assert_string_equal(got.entry->key, want.entry->key);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_description_is_found_by_content),
		cmocka_unit_test(a_path_finds_its_file),
		cmocka_unit_test(trace_data_is_never_guessed),
		cmocka_unit_test(a_module_is_found_by_path_or_build_id),
		cmocka_unit_test(matching_agrees_with_trying_every_tail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
