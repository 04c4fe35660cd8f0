// Paths, one a line: where a description lies, a path that it names, and the files of its archive.
#include "tests/fuzz/unpacking.h"
#include "trace/bundle/listing.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const char *const paths[] = { "a/trace.json", "../b/./0.pt", "/lib//b/0.pt",
					     "C:\\x\\\xe9.so" };
	td_writef(out, "%s\n%s\nb/0.pt\na/b/0.pt\n%s", paths[number % 4], paths[number / 4],
		  paths[(number + 1) % 4]);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strndup((const char *)input.data, input.size));
	char *rest = text;
	TD_AUTO_FREE char *origin = NULL;
	TD_TRY_ALLOC(origin, td_path_clean("", strsep(&rest, "\n"), NULL));
	const char *wanted = strsep(&rest, "\n") ?: "";
	TD_AUTO_FREE char *resolved = NULL;
	TD_TRY_ALLOC(resolved, td_path_clean(origin, wanted, NULL));
	TD_TRY(fuzz_check_clean(resolved));

	TD_CLEANUP(td_listing_deinit) struct td_listing listing = { 0 };
	for (const char *path; (path = strsep(&rest, "\n"));)
		TD_TRY(td_listing_add(&listing, path, strlen(path) % 2 ? "odd" : "even", 0));
	td_listing_sort(&listing);
	struct td_match match;
	TD_TRY(td_listing_match(&listing, origin, wanted, &match));
	FUZZ_CHECK(!match.rival || strcmp(match.rival->key, match.entry->key) != 0);
	td_vec_each (entry, &listing.entries) {
		TD_TRY(fuzz_check_clean(entry->path));
		TD_TRY(td_listing_match(&listing, "", entry->path, &match));
		FUZZ_CHECK(!*entry->path ||
			   (match.entry && !strcmp(match.entry->path, entry->path)));
	}
	return NULL;
}
