// Lines with code are paired by their tokens. Between two such pairs lies a gap, in which the
// other lines are paired by their text. In this file, lines count from 0.
#include "trace/compare/edits.h"

#include <string.h>

#include "base/text.h"
#include "trace/compare/subsequence.h"
#include "trace/compare/tokens.h"
#include "trace/replay/file_list.h"

// A file with a new name shares at least this part of its lines with its former self.
#define LEAST_LIKENESS 0.5

struct side {
	struct td_edited_file *file;
	struct td_tokens tokens;
	uint32_t start, end; // of the lines that are being worked on
	// Those of them that are being paired:
	TD_VEC(uint32_t) chosen;
	TD_VEC(uint64_t) keys;
};

static void side_deinit(struct side *side)
{
	td_tokens_deinit(&side->tokens);
	td_vec_free(&side->chosen);
	td_vec_free(&side->keys);
}

static struct td_bytes code_of(const struct side *side, uint32_t start, uint32_t end)
{
	const uint32_t *starts = side->tokens.starts.items;
	if (starts[start] == starts[end])
		return (struct td_bytes){ 0 };
	return (struct td_bytes){ (const void *)(side->tokens.keys.items + starts[start]),
				  (starts[end] - starts[start]) * sizeof(uint64_t) };
}

static bool are_equal(struct td_bytes a, struct td_bytes b)
{
	return a.size == b.size && (!a.data || !b.data || !memcmp(a.data, b.data, a.size));
}

static struct td_error *read_side(struct side *side, const char *name)
{
	TD_TRY(td_tokens_read(name, side->file->text, &side->tokens));
	side->end = (uint32_t)side->file->text->lines.count;
	TD_TRY(td_vec_resize(&side->file->lines, side->end));
	for (uint32_t i = 0; i < side->end; i++)
		side->file->lines.items[i].has_code = code_of(side, i, i + 1).size;
	return NULL;
}

static struct td_error *choose_lines(struct side *side, bool with_code, struct td_keys *ret)
{
	side->chosen.count = side->keys.count = 0;
	for (uint32_t i = side->start; i < side->end; i++) {
		if (side->file->lines.items[i].has_code != with_code)
			continue;
		struct td_bytes bytes =
			with_code ? code_of(side, i, i + 1) : side->file->text->lines.items[i];
		TD_TRY(td_vec_push(&side->chosen, i));
		TD_TRY(td_vec_push(&side->keys, td_map_hash(bytes.data, bytes.size)));
	}
	*ret = (struct td_keys){ side->keys.items, (uint32_t)side->keys.count };
	return NULL;
}

static struct td_error *pair_lines(struct side *here, struct side *there, bool with_code)
{
	struct td_keys ours, theirs;
	TD_TRY(choose_lines(here, with_code, &ours));
	TD_TRY(choose_lines(there, with_code, &theirs));
	TD_AUTO_VEC TD_VEC(uint32_t) partners = { 0 };
	TD_TRY(td_vec_resize(&partners, ours.count));
	TD_TRY(td_subsequence_find(ours, theirs, partners.items));
	for (uint32_t i = 0; i < ours.count; i++) {
		if (partners.items[i] == TD_NONE)
			continue;
		uint32_t a = here->chosen.items[i], b = there->chosen.items[partners.items[i]];
		here->file->lines.items[a].other = b + 1;
		there->file->lines.items[b].other = a + 1;
	}
	return NULL;
}

// Joins it to the last one if the two touch and are of one kind.
static struct td_error *add_hunk(struct td_edits *edits, struct td_hunk hunk)
{
	struct td_hunk *last = edits->hunks.count ? td_vec_last(&edits->hunks) : NULL;
	edits->changes_code |= hunk.changes_code;
	if (!last || last->changes_code != hunk.changes_code ||
	    last->here_start + last->here_count != hunk.here_start ||
	    last->there_start + last->there_count != hunk.there_start)
		return td_vec_push(&edits->hunks, hunk);
	last->here_count += hunk.here_count;
	last->there_count += hunk.there_count;
	return NULL;
}

static uint32_t count_unpaired(const struct side *side, uint32_t from)
{
	uint32_t to = from;
	while (to < side->end && !side->file->lines.items[to].other)
		to++;
	return to - from;
}

static void mark_changes(struct side *side)
{
	struct td_edited_line *lines = side->file->lines.items;
	for (uint32_t i = side->start; i < side->end; i++)
		lines[i].is_changed = lines[i].has_code;
}

static struct td_error *read_gap(struct td_edits *edits, struct side *here, struct side *there)
{
	// The same code may only be broken into lines in another way.
	bool differs = !are_equal(code_of(here, here->start, here->end),
				  code_of(there, there->start, there->end));
	if (differs) {
		mark_changes(here);
		mark_changes(there);
	}
	TD_TRY(pair_lines(here, there, false));
	for (uint32_t a = here->start, b = there->start; a <= here->end; a++, b++) {
		struct td_hunk hunk = { a + 1, count_unpaired(here, a), b + 1,
					count_unpaired(there, b) };
		hunk.changes_code = differs && (code_of(here, a, a + hunk.here_count).size ||
						code_of(there, b, b + hunk.there_count).size);
		if (hunk.here_count || hunk.there_count)
			TD_TRY(add_hunk(edits, hunk));
		a += hunk.here_count;
		b += hunk.there_count;
	}
	return NULL;
}

struct td_error *td_edits_compare(struct td_edits *edits)
{
	TD_CLEANUP(side_deinit) struct side here = { &edits->here };
	TD_CLEANUP(side_deinit) struct side there = { &edits->there };
	TD_TRY(read_side(&here, edits->here.file));
	TD_TRY(read_side(&there, edits->here.file));
	TD_TRY(pair_lines(&here, &there, true));
	edits->is_known = true;
	for (uint32_t i = 0; i < edits->here.lines.count; i++) {
		uint32_t other = edits->here.lines.items[i].other;
		if (!other)
			continue;
		here.end = i;
		there.end = other - 1;
		TD_TRY(read_gap(edits, &here, &there));
		if (!are_equal(td_source_text_line(edits->here.text, i + 1),
			       td_source_text_line(edits->there.text, other)))
			TD_TRY(add_hunk(edits, (struct td_hunk){ i + 1, 1, other, 1 }));
		here.start = i + 1;
		there.start = other;
	}
	here.end = (uint32_t)edits->here.lines.count;
	there.end = (uint32_t)edits->there.lines.count;
	return read_gap(edits, &here, &there);
}

// How many names two paths share at their ends.
static size_t count_shared(const char *a, const char *b)
{
	size_t i = strlen(a), j = strlen(b), count = 0;
	for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
		count += a[i - 1] == '/';
	return count + ((!i || a[i - 1] == '/') && (!j || b[j - 1] == '/'));
}

struct nearest {
	struct td_listed_file *file;
	size_t shared, length;
};

static struct nearest find_nearest(const struct td_file_list *list, const char *path)
{
	struct nearest nearest = { 0 };
	struct td_file_list namesakes = td_file_list_named(list, td_base_name(path));
	td_vec_each (other, &namesakes) {
		struct nearest next = { other, count_shared(path, other->path),
					strlen(other->path) };
		// Of two that share as much, the longer one is in a folder that `path` is not in.
		if (next.shared > nearest.shared ||
		    (next.shared == nearest.shared && next.length < nearest.length))
			nearest = next;
	}
	return nearest;
}

// Of the files of `there` whose names `here` lacks, the one that is most like `file`.
static struct td_error *find_renamed(struct td_trace *here, struct td_listed_file *file,
				     struct td_trace *there, const char **ret)
{
	const struct td_source_text *text;
	TD_TRY(td_source_text_get(here, file->path, &text));
	if (!text)
		return NULL;
	TD_TRY(td_listed_file_sketch(here, file));
	double least = LEAST_LIKENESS;
	td_vec_each (other, there->file_list) {
		if (!other->is_sketched && td_file_list_named(here->file_list, other->name).count)
			continue;
		TD_TRY(td_listed_file_sketch(there, other));
		double likeness = td_listed_files_likeness(file, other);
		if (likeness < least || td_file_list_named(here->file_list, other->name).count)
			continue;
		least = likeness;
		*ret = other->path;
	}
	return NULL;
}

struct td_error *td_edits_counterpart(struct td_trace *here, const char *file,
				      struct td_trace *there, const char **ret)
{
	struct td_file_list *ours, *theirs;
	TD_TRY(td_file_list_get(here, &ours));
	TD_TRY(td_file_list_get(there, &theirs));
	*ret = NULL;
	struct nearest nearest = find_nearest(theirs, file);
	if (nearest.file) {
		if (find_nearest(ours, nearest.file->path).shared <= nearest.shared)
			*ret = nearest.file->path;
		return NULL;
	}
	struct td_listed_file *listed = find_nearest(ours, file).file;
	return listed ? find_renamed(here, listed, there, ret) : NULL;
}

struct td_error *td_edits_find(struct td_trace *here, const char *file, struct td_trace *there,
			       struct td_edits *edits)
{
	if (!file)
		return NULL;
	edits->here.file = file;
	TD_TRY(td_source_text_get(here, file, &edits->here.text));
	TD_TRY(td_edits_counterpart(here, file, there, &edits->there.file));
	TD_TRY(td_source_text_get(there, edits->there.file, &edits->there.text));
	return edits->here.text && edits->there.text ? td_edits_compare(edits) : NULL;
}

void td_edits_deinit(struct td_edits *edits)
{
	td_vec_free(&edits->here.lines);
	td_vec_free(&edits->there.lines);
	td_vec_free(&edits->hunks);
}
