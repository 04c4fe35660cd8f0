// Entries are sorted by their paths read backwards, so those that share a tail are neighbours.
#include "trace/bundle/listing.h"

#include <string.h>

#include "base/search.h"
#include "base/text.h"

#define SEPARATORS "/\\"

size_t td_path_folder_length(const char *path)
{
	return (size_t)(td_base_name(path) - path);
}

bool td_path_is_metadata(const char *path)
{
	return td_starts_with(td_base_name(path), "._") || td_starts_with(path, "__MACOSX/") ||
	       strstr(path, "/__MACOSX/");
}

static char *append_component(char *out, const char *name, size_t length)
{
	for (size_t at = 0; at < length;) {
		size_t size = td_utf8_length(name + at);
		if (size) {
			out = mempcpy(out, name + at, size);
		} else {
			*out++ = (char)(0xc0 | (uint8_t)name[at] >> 6);
			*out++ = (char)(0x80 | (name[at] & 0x3f));
		}
		at += TD_MAX(size, 1);
	}
	*out++ = '/';
	return out;
}

static bool is_absolute(const char *path)
{
	return *path == '/' || *path == '\\';
}

char *td_path_clean(const char *origin, const char *path, bool *ret_escapes)
{
	size_t folder = is_absolute(path) ? 0 : td_path_folder_length(origin);
	char *clean = malloc(folder + 2 * strlen(path) + 2);
	if (!clean)
		return NULL;
	char *end = mempcpy(clean, origin, folder);
	bool escapes = false;
	while (*(path += strspn(path, SEPARATORS))) {
		size_t length = strcspn(path, SEPARATORS);
		if (length == 2 && td_starts_with(path, "..")) {
			escapes |= end == clean;
			if (end > clean)
				end--;
			while (end > clean && end[-1] != '/')
				end--;
		} else if (length > 1 || *path != '.') {
			end = append_component(end, path, length);
		}
		path += length;
	}
	if (end > clean)
		end--; // the last component's slash
	*end = '\0';
	if (ret_escapes)
		*ret_escapes = escapes;
	return clean;
}

struct td_error *td_listing_add(struct td_listing *listing, const char *path, const char *key,
				uint64_t size)
{
	TD_AUTO_FREE char *path_copy = td_path_clean("", path, NULL);
	TD_AUTO_FREE char *key_copy = strdup(key);
	if (!path_copy || !key_copy)
		return td_error_no_memory();
	struct td_entry entry = {
		.path = path_copy, .key = key_copy, .size = size, .path_length = strlen(path_copy)
	};
	TD_TRY(td_vec_push(&listing->entries, entry));
	path_copy = key_copy = NULL;
	return NULL;
}

void td_listing_deinit(struct td_listing *listing)
{
	td_vec_each (entry, &listing->entries) {
		free(entry->path);
		free(entry->key);
	}
	td_vec_free(&listing->entries);
}

struct tail {
	const char *text;
	size_t length;
};

static struct tail whole_path(const struct td_entry *entry)
{
	return (struct tail){ entry->path, entry->path_length };
}

// As if the text had a slash before it, and zeros before that.
static int byte_from_end(struct tail tail, size_t index)
{
	if (index < tail.length)
		return (uint8_t)tail.text[tail.length - 1 - index];
	return index == tail.length ? '/' : 0;
}

// Compares the last `count` bytes.
static int compare_tails(struct tail a, struct tail b, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int left = byte_from_end(a, i), right = byte_from_end(b, i);
		if (left != right || !left)
			return left - right;
	}
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct td_entry *a = left, *b = right;
	int order = compare_tails(whole_path(a), whole_path(b), SIZE_MAX);
	return order ? order : strcmp(a->key, b->key);
}

void td_listing_sort(struct td_listing *listing)
{
	td_vec_sort(&listing->entries, compare_entries);
	for (size_t i = 1; i < listing->entries.count; i++) {
		struct td_entry *entry = &listing->entries.items[i];
		entry->run = entry[-1].run + !td_text_equal(entry[-1].key, entry->key);
	}
}

// The first entry whose last `count` bytes compare as `least` or more against the tail.
static size_t search(const struct td_listing *listing, struct tail tail, size_t count, int least)
{
	return td_count_leading(i, listing->entries.count,
				compare_tails(whole_path(&listing->entries.items[i]), tail, count) <
					least);
}

static struct td_match match_bytes(const struct td_listing *listing, struct tail tail, size_t count)
{
	size_t first = search(listing, tail, count, 0), end = search(listing, tail, count, 1);
	if (first == end)
		return (struct td_match){ 0 };
	const struct td_entry *entry = &listing->entries.items[first];
	// The rival begins the next run. A later one may have the entry's content again.
	size_t run = td_count_leading(i, end - first, entry[i].run == entry->run);
	return (struct td_match){ entry, first + run < end ? entry + run : NULL, count };
}

static struct td_error *match_exactly(const struct td_listing *listing, const char *origin,
				      const char *path, struct td_match *ret)
{
	bool escapes;
	TD_AUTO_FREE char *clean = NULL;
	TD_TRY_ALLOC(clean, td_path_clean(origin, path, &escapes));
	*ret = escapes ? (struct td_match){ 0 } :
			 match_bytes(listing, (struct tail){ clean, strlen(clean) }, TD_EXACT);
	return NULL;
}

// The bytes of the whole components that both end in.
static size_t shared_length(struct tail a, struct tail b)
{
	size_t shared = 0;
	for (size_t i = 0; i <= a.length && byte_from_end(a, i) == byte_from_end(b, i); i++)
		if (byte_from_end(a, i) == '/')
			shared = i;
	return shared;
}

static struct tail longest_tail(const struct td_listing *listing, const char *path)
{
	struct tail whole = { path, strlen(path) };
	size_t at = search(listing, whole, SIZE_MAX, 0), longest = 0;
	for (size_t i = at - (at > 0); i <= at && i < listing->entries.count; i++) {
		size_t length = shared_length(whole, whole_path(&listing->entries.items[i]));
		longest = TD_MAX(longest, length);
	}
	return (struct tail){ path + whole.length - longest, longest };
}

struct td_error *td_listing_match(const struct td_listing *listing, const char *origin,
				  const char *path, struct td_match *ret)
{
	*ret = (struct td_match){ 0 };
	if (!is_absolute(path))
		TD_TRY(match_exactly(listing, origin, path, ret));
	if (ret->entry)
		return NULL;

	TD_AUTO_FREE char *clean = NULL;
	TD_TRY_ALLOC(clean, td_path_clean("", path, NULL));
	struct tail tail = longest_tail(listing, clean);
	if (!tail.length)
		return NULL;
	// Among equal tails, the one that starts beside the origin belongs to it.
	TD_TRY(match_exactly(listing, origin, tail.text, ret));
	if (!ret->entry)
		*ret = match_bytes(listing, tail, tail.length + 1);
	ret->quality = tail.length;
	return NULL;
}
