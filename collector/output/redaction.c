#include "collector/output/redaction.h"

#include <strings.h>

#include "base/mask.h"
#include "base/text.h"

// A shorter value, as in KEY=1, is all over any output.
#define MIN_SECRET_BYTES 4
// Likewise for one line of a value that has several.
#define MIN_LINE_BYTES 8

// Bits for each byte of a transcript.
enum { MASKED = 1, BEGINS_MASK = 2, DROPPED = 4 };

static bool is_setting(const char *value)
{
	static const char *const words[] = { "true", "false", "none", "null" };
	for (size_t i = 0; i < TD_COUNT(words); i++)
		if (!strcasecmp(value, words[i]))
			return true;
	return false;
}

static struct td_error *add_value(struct td_secret_values *secrets, const char *start, size_t size,
				  size_t min_bytes)
{
	TD_AUTO_FREE char *whole = NULL, *value = NULL;
	TD_TRY_ALLOC(whole, strndup(start, size));
	TD_TRY_ALLOC(value, td_trimmed(whole));
	if (strlen(value) < min_bytes || is_setting(value))
		return NULL;
	TD_TRY(td_vec_reserve(&secrets->list, 1));
	return td_vec_push(&secrets->list, TD_TAKE(value));
}

// A program may print a key line by line, with something before each.
static struct td_error *add_with_lines(struct td_secret_values *secrets, const char *start,
				       const char *end)
{
	TD_TRY(add_value(secrets, start, (size_t)(end - start), MIN_SECRET_BYTES));
	if (!memchr(start, '\n', (size_t)(end - start)))
		return NULL;
	for (const char *stop; start < end; start = stop + (stop < end)) {
		stop = memchr(start, '\n', (size_t)(end - start)) ?: end;
		TD_TRY(add_value(secrets, start, (size_t)(stop - start), MIN_LINE_BYTES));
	}
	return NULL;
}

static struct td_error *add_from_words(struct td_secret_values *secrets, char *const *words,
				       size_t count)
{
	struct td_secret_places places = { 0 };
	struct td_error *err = td_find_secrets(words, count, &places);
	td_vec_each (place, &places.list)
		err = err   ?:
			      add_with_lines(secrets, words[place->word] + place->start,
					     words[place->word] + place->end);
	td_vec_free(&places.list);
	return err;
}

struct td_error *td_secret_values_find(struct td_secret_values *secrets, char *const *words,
				       char *const *environment)
{
	size_t count = 0;
	while (words[count])
		count++;
	TD_TRY(add_from_words(secrets, words, count));
	for (char *const *variable = environment; *variable; variable++)
		TD_TRY(add_from_words(secrets, variable, 1));
	return NULL;
}

void td_secret_values_deinit(struct td_secret_values *secrets)
{
	td_vec_each (value, &secrets->list)
		free(*value);
	td_vec_free(&secrets->list);
}

// Another stream or thread may write between the halves of a secret, so the output is searched as
// a whole, stream by stream, and thread by thread.
enum grouping { ALL, BY_STREAM, BY_THREAD };

struct member {
	uint64_t stream, tid; // 0 where they make no difference
	const struct td_written *piece;
};

// The bytes of a group from one gap to the next.
struct stretch {
	uint8_t *bytes;
	uint32_t *places; // of each in the transcript
	size_t size;
	bool follows_gap;
};

struct search {
	const struct td_transcript *plain;
	const struct td_secret_values *secrets;
	uint8_t *marks;
	struct stretch stretch;
};

static void search_deinit(struct search *search)
{
	free(search->marks);
	free(search->stretch.bytes);
	free(search->stretch.places);
}

static void mark(struct search *search, size_t start, size_t size, uint8_t bits)
{
	const uint32_t *places = search->stretch.places + start;
	for (size_t i = 0; i < size; i++)
		search->marks[places[i]] |= bits | (!i && bits == MASKED ? BEGINS_MASK : 0);
}

static void mark_whole(struct search *search, const char *secret, size_t length)
{
	const uint8_t *start = search->stretch.bytes, *end = start + search->stretch.size;
	for (const uint8_t *at = start; (at = memmem(at, (size_t)(end - at), secret, length));
	     at += length)
		mark(search, (size_t)(at - start), length, MASKED);
}

// At the very end, the rest may have been in a buffer that was never flushed.
static void mark_edges(struct search *search, const char *secret, size_t length, bool meets_gap)
{
	const struct stretch *stretch = &search->stretch;
	size_t most = TD_MIN(length - 1, stretch->size), size = stretch->follows_gap ? most : 0;
	while (size && memcmp(stretch->bytes, secret + length - size, size) != 0)
		size--;
	mark(search, 0, size, DROPPED);
	size = most;
	while (size && memcmp(stretch->bytes + stretch->size - size, secret, size) != 0)
		size--;
	if (meets_gap || size >= MIN_SECRET_BYTES)
		mark(search, stretch->size - size, size, meets_gap ? DROPPED : MASKED);
}

static void end_stretch(struct search *search, enum grouping grouping, bool meets_gap)
{
	td_vec_each (secret, &search->secrets->list) {
		size_t length = strlen(*secret);
		mark_whole(search, *secret, length);
		if (grouping == BY_STREAM)
			mark_edges(search, *secret, length, meets_gap);
	}
	search->stretch.size = 0;
	search->stretch.follows_gap = meets_gap;
}

static int compare_groups(const struct member *a, const struct member *b)
{
	return TD_COMPARE(a->stream, b->stream) ?: TD_COMPARE(a->tid, b->tid);
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	return compare_groups(a, b) ?: TD_COMPARE(a->piece, b->piece);
}

static struct td_error *search_groups(struct search *search, enum grouping grouping)
{
	TD_AUTO_VEC TD_VEC(struct member) members = { 0 };
	td_vec_each (piece, &search->plain->pieces)
		TD_TRY(td_vec_push(&members,
				   (struct member){ grouping == ALL ? 0 : piece->stream,
						    grouping == BY_THREAD ? piece->tid : 0,
						    piece }));
	td_vec_sort(&members, compare_members);
	struct stretch *stretch = &search->stretch;
	td_vec_each (member, &members) {
		struct td_bytes bytes = member->piece->bytes;
		for (size_t i = 0; i < bytes.size; i++, stretch->size++) {
			stretch->bytes[stretch->size] = bytes.data[i];
			stretch->places[stretch->size] =
				(uint32_t)(bytes.data + i - search->plain->bytes);
		}
		if (member->piece->omitted_bytes)
			end_stretch(search, grouping, true);
		if (member == td_vec_last(&members) || compare_groups(member, member + 1))
			end_stretch(search, grouping, false);
	}
	return NULL;
}

static struct td_error *copy_piece(const struct search *search, const struct td_written *piece,
				   struct td_transcript *out)
{
	if (piece->omitted_bytes)
		return td_transcript_add_gap(out, piece->stream, piece->omitted_bytes);
	const uint8_t *marks = search->marks + (piece->bytes.data - search->plain->bytes);
	size_t size_before = out->size;
	for (size_t start = 0, end; start < piece->bytes.size; start = end) {
		for (end = start + 1; end < piece->bytes.size && marks[end] == marks[start];)
			end++;
		struct td_written run = *piece;
		run.bytes = (struct td_bytes){ piece->bytes.data + start, end - start };
		if (marks[start] & MASKED)
			run.bytes =
				(struct td_bytes){ (const uint8_t *)TD_MASK,
						   marks[start] & BEGINS_MASK ? strlen(TD_MASK) :
										0 };
		if (marks[start] & DROPPED)
			TD_TRY(td_transcript_add_gap(out, piece->stream, end - start));
		else
			TD_TRY(td_transcript_add_bytes(out, run, out->size > size_before));
	}
	return NULL;
}

struct td_error *td_redact(const struct td_transcript *plain,
			   const struct td_secret_values *secrets, struct td_transcript *ret)
{
	TD_CLEANUP(search_deinit) struct search search = { plain, secrets };
	size_t room = plain->size + 1;
	TD_TRY_ALLOC(search.marks, calloc(room, 1));
	TD_TRY_ALLOC(search.stretch.bytes, malloc(room));
	TD_TRY_ALLOC(search.stretch.places, calloc(room, sizeof(*search.stretch.places)));
	for (enum grouping grouping = ALL; secrets->list.count && grouping <= BY_THREAD; grouping++)
		TD_TRY(search_groups(&search, grouping));
	// At worst, each byte begins a secret.
	TD_TRY_ALLOC(ret->bytes, calloc(room, strlen(TD_MASK)));
	td_vec_each (piece, &plain->pieces)
		TD_TRY(copy_piece(&search, piece, ret));
	return NULL;
}
