#include "trace/bundle/find.h"

#include "base/map.h"
#include "base/text.h"
#include "trace/bundle/document.h"

// A broken description must be found too, so that its faults can be reported.
enum likeness { UNLIKE, POSSIBLE, CERTAIN };

struct search {
	const struct td_files *files;
	uint64_t max_bytes;
	struct td_map marks_by_key; // links may give one large file many names
	enum likeness best;
};

static void search_deinit(struct search *search)
{
	td_map_free(&search->marks_by_key);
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

struct td_error *td_descriptions_list(const struct td_listing *listing,
				      const struct td_files *files, uint64_t max_bytes,
				      struct td_descriptions *ret)
{
	TD_CLEANUP(search_deinit) struct search search = { files, max_bytes };
	td_vec_each (entry, &listing->entries) {
		enum likeness likeness = UNLIKE;
		if (!td_path_is_metadata(entry->path))
			TD_TRY(judge(&search, entry, &likeness));
		if (likeness == UNLIKE || likeness < search.best)
			continue;
		if (likeness > search.best)
			ret->entries.count = 0;
		search.best = likeness;
		if (!ret->entries.count || !is_alias(ret->entries.items[0], entry))
			TD_TRY(td_vec_push(&ret->entries, entry));
	}
	ret->are_certain = search.best == CERTAIN;
	return NULL;
}

void td_descriptions_deinit(struct td_descriptions *descriptions)
{
	td_vec_free(&descriptions->entries);
}
