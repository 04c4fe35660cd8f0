#include "trace/bundle/find.h"

#include "base/map.h"
#include "base/text.h"
#include "trace/bundle/document.h"

#define MAX_NAMED 8 // candidates in a message

// A broken description must be found too, so that its faults can be reported.
enum likeness { UNLIKE, POSSIBLE, CERTAIN };

struct search {
	const struct td_files *files;
	uint64_t max_bytes;
	struct td_map marks_by_key; // links may give one large file many names
	enum likeness best;
	TD_VEC(const struct td_entry *) candidates; // those of the best likeness
};

static void search_deinit(struct search *search)
{
	td_map_free(&search->marks_by_key);
	td_vec_free(&search->candidates);
}

struct td_error *td_description_count_marks(struct td_bytes text, unsigned *ret)
{
	static const char *const marks[] = {
		"\"intel-pt\"",
		"\"cpuInfo\"",
		"\"pt_cpu\"",
		"\"iptTrace\"",
		"\"traceFile\"",
		"\"traceBuffer\"",
		"\"contextSwitchTrace\"",
		"\"tscPerfZeroConversion\"",
	};
	TD_AUTO_WRITER struct td_writer utf8 = { 0 };
	TD_TRY(td_document_decode(text, &utf8));
	*ret = 0;
	for (size_t i = 0; i < TD_COUNT(marks); i++)
		*ret += strstr(utf8.data, marks[i]) != NULL;
	return NULL;
}

bool td_description_may_start(struct td_bytes text)
{
	// Spaces, the bytes of byte-order marks and, with the NUL, the other half of UTF-16.
	static const char skipped[] = " \t\r\n\xef\xbb\xbf\xfe\xff";
	for (size_t i = 0; i < TD_MIN(text.size, 4096); i++)
		if (!memchr(skipped, text.data[i], sizeof(skipped)))
			return text.data[i] == '{';
	return false;
}

static struct td_error *judge(struct search *search, const struct td_entry *entry,
			      enum likeness *ret)
{
	// With a comment before its brace, a description is known by its name's ending.
	bool is_json = td_ends_with(entry->path, ".json");
	uint64_t hash = td_map_hash(entry->key, strlen(entry->key)) + is_json;
	unsigned marks = td_map_get(&search->marks_by_key, hash);
	if (marks == TD_NONE) {
		TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
		TD_TRY(td_files_map(search->files, entry->key, &text));
		struct td_bytes head = { text.data, TD_MIN(text.size, search->max_bytes) };
		marks = 0;
		if (is_json || td_description_may_start(head))
			TD_TRY(td_description_count_marks(head, &marks));
		TD_TRY(td_map_put(&search->marks_by_key, hash, marks));
	}
	marks += td_text_equal(td_base_name(entry->path), "trace.json");
	*ret = TD_MIN(marks, CERTAIN);
	return NULL;
}

static bool is_alias(const struct td_entry *a, const struct td_entry *b)
{
	size_t folder = td_path_folder_length(a->path);
	return td_text_equal(a->key, b->key) && folder == td_path_folder_length(b->path) &&
	       !memcmp(a->path, b->path, folder);
}

static struct td_error *collect(struct search *search, const struct td_listing *listing)
{
	td_vec_each (entry, &listing->entries) {
		enum likeness likeness = UNLIKE;
		if (!td_path_is_metadata(entry->path))
			TD_TRY(judge(search, entry, &likeness));
		if (likeness == UNLIKE || likeness < search->best)
			continue;
		if (likeness > search->best)
			search->candidates.count = 0;
		search->best = likeness;
		if (!search->candidates.count || !is_alias(search->candidates.items[0], entry))
			TD_TRY(td_vec_push(&search->candidates, entry));
	}
	return NULL;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp((*(const struct td_entry *const *)a)->path,
		      (*(const struct td_entry *const *)b)->path);
}

static void write_candidates(struct td_writer *out, struct search *search)
{
	td_vec_sort(&search->candidates, compare_paths);
	for (size_t i = 0; i < TD_MIN(search->candidates.count, MAX_NAMED); i++)
		td_writef(out, "%s\"%s\"", i ? ", " : "", search->candidates.items[i]->path);
	if (search->candidates.count > MAX_NAMED)
		td_writef(out, " and %zu more", search->candidates.count - MAX_NAMED);
}

static struct td_error *refuse(struct search *search, const char *wanted, bool is_ambiguous)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	if (wanted)
		td_writef(&text, "the description \"%s\" names %s; ", wanted,
			  is_ambiguous ? "several files" : "none of the files");
	else if (search->candidates.count)
		td_write_text(&text, "there are several descriptions; ");
	if (search->candidates.count)
		td_write_text(&text, "pick one with the \"description\" option: ");
	else
		td_write_text(
			&text,
			"no file is a trace description; add the bundle's trace.json, or send a perf.data, a vmcore, a trace.dat or a copy of tracefs");
	write_candidates(&text, search);
	TD_TRY(td_writer_finish(&text));
	struct td_error *err = td_error_new(TD_INVALID, "%s", text.data);
	td_error_add_fault(err, "", text.data);
	return err;
}

// Equal descriptions in two folders are two bundles, so equal content settles nothing here.
static bool has_namesake(const struct td_listing *listing, const struct td_entry *found,
			 size_t tail_length)
{
	const char *tail = found->path + found->path_length - tail_length;
	if (tail == found->path)
		return false;
	td_vec_each (entry, &listing->entries)
		if (td_ends_with(entry->path, tail - 1) && !td_text_equal(entry->path, found->path))
			return true;
	return false;
}

struct td_error *td_description_find(const struct td_listing *listing, const struct td_files *files,
				     const char *wanted, uint64_t max_bytes,
				     const struct td_entry **ret)
{
	bool is_ambiguous = false;
	TD_AUTO_FREE char *clean = NULL;
	if (wanted) {
		struct td_match match;
		TD_TRY_ALLOC(clean, td_path_clean("", wanted, NULL));
		TD_TRY(td_listing_match(listing, "", clean, &match));
		// The top folders may be left out, but a wrong one must not pick another bundle.
		bool fits = match.entry && match.quality >= strlen(clean);
		is_ambiguous =
			fits && (match.rival || has_namesake(listing, match.entry, strlen(clean)));
		if (fits && !is_ambiguous) {
			*ret = match.entry;
			return NULL;
		}
	}
	TD_CLEANUP(search_deinit) struct search search = { files, max_bytes };
	TD_TRY(collect(&search, listing));
	if (wanted || search.candidates.count != 1)
		return refuse(&search, clean, is_ambiguous);
	*ret = search.candidates.items[0];
	return NULL;
}
