// A line that is in both builds has its identity in `there` for a key.
#include "trace/compare/matching.h"

#include "base/search.h"
#include "trace/compare/edits.h"
#include "trace/compare/outline.h"
#include "trace/compare/subsequence.h"

struct line {
	uint32_t number;
	uint64_t function; // that it was written in, or 0
};

struct side {
	struct td_diff_code *code;
	struct td_outline outline;
	struct td_map done; // files
	// Of the file that is being matched:
	uint64_t file;
	TD_VEC(struct line) lines; // with code
	TD_VEC(uint64_t) keys;	   // of those, if the outline gave them
	TD_VEC(uint32_t) partners; // their places on the other side, or TD_NONE
};

static void side_deinit(struct side *side)
{
	td_vec_free(&side->outline);
	td_map_free(&side->done);
	td_vec_free(&side->lines);
	td_vec_free(&side->keys);
	td_vec_free(&side->partners);
}

static struct td_error *set_match(struct side *side, size_t place, uint64_t key, bool is_edited)
{
	struct td_diff_code *code = side->code;
	uint64_t identity = td_line_identity(side->file, side->lines.items[place].number);
	TD_TRY(td_vec_push(&code->matches, (struct td_line_match){ key, is_edited }));
	return td_map_put(&code->match_by_line, identity, (uint32_t)code->matches.count - 1);
}

// Places in `lines`, from `start` to before `end`.
struct gap {
	size_t start, end;
};

static bool are_alike(const struct side *here, struct gap ours, const struct side *there,
		      struct gap theirs)
{
	while (ours.start < ours.end && theirs.start < theirs.end &&
	       here->lines.items[ours.start].function ==
		       there->lines.items[theirs.start].function) {
		ours.start++;
		theirs.start++;
	}
	return ours.start == ours.end && theirs.start == theirs.end;
}

// Whether the partners on either side of a gap are as far apart in both builds.
static bool keeps_length(const struct side *here, struct gap ours, const struct side *there,
			 struct gap theirs)
{
	const struct line *a = here->lines.items, *b = there->lines.items;
	return ours.start && ours.end < here->lines.count &&
	       a[ours.end].number - a[ours.start - 1].number ==
		       b[theirs.end].number - b[theirs.start - 1].number;
}

// Lines without partners pair off in order if they can. Else those of a function share one key.
static struct td_error *match_gap(struct side *here, struct gap ours, struct side *there,
				  struct gap theirs)
{
	const struct line *a = here->lines.items, *b = there->lines.items;
	bool by_distance = here->keys.count && keeps_length(here, ours, there, theirs);
	bool by_order = !by_distance && are_alike(here, ours, there, theirs);
	uint64_t shared = td_key_mix(~there->file, theirs.start);
	for (size_t i = ours.start; i < ours.end; i++) {
		uint64_t key = td_key_mix(shared, a[i].function);
		if (by_distance)
			key = td_line_identity(there->file, a[i].number + b[theirs.end].number -
								    a[ours.end].number);
		else if (by_order)
			key = td_line_identity(there->file,
					       b[theirs.start + i - ours.start].number);
		TD_TRY(set_match(here, i, key, true));
	}
	for (size_t i = theirs.start; i < theirs.end; i++)
		TD_TRY(set_match(there, i,
				 by_distance || by_order ?
					 td_line_identity(there->file, b[i].number) :
					 td_key_mix(shared, b[i].function),
				 true));
	return NULL;
}

static struct td_error *match_partners(struct side *here, struct side *there)
{
	struct gap ours = { 0 }, theirs = { 0 };
	for (; ours.end < here->lines.count; ours.end++) {
		theirs.end = here->partners.items[ours.end];
		if (theirs.end == TD_NONE)
			continue;
		TD_TRY(match_gap(here, ours, there, theirs));
		TD_TRY(set_match(
			here, ours.end,
			td_line_identity(there->file, there->lines.items[theirs.end].number),
			false));
		ours.start = ours.end + 1;
		theirs.start = theirs.end + 1;
	}
	theirs.end = there->lines.count;
	TD_TRY(match_gap(here, ours, there, theirs));
	TD_TRY(td_map_put(&here->done, here->file, 0));
	return td_map_put(&there->done, there->file, 0);
}

static struct td_error *list_source(struct side *side, const struct td_edited_file *file)
{
	side->lines.count = side->keys.count = 0;
	for (uint32_t number = 1; number <= file->lines.count; number++) {
		if (td_edited_line(file, number).has_code)
			TD_TRY(td_vec_push(&side->lines, (struct line){ number }));
	}
	return NULL;
}

static struct td_error *match_by_source(struct side *here, struct side *there,
					const struct td_edits *edits)
{
	TD_TRY(list_source(here, &edits->here));
	TD_TRY(list_source(there, &edits->there));
	here->partners.count = 0;
	td_vec_each (line, &here->lines) {
		uint32_t other = td_edited_line(&edits->here, line->number).other;
		size_t place = td_count_leading(i, there->lines.count,
						there->lines.items[i].number < other);
		TD_TRY(td_vec_push(&here->partners, other ? (uint32_t)place : TD_NONE));
	}
	return match_partners(here, there);
}

static size_t first_row(const struct side *side)
{
	return td_count_leading(i, side->outline.count, side->outline.items[i].file < side->file);
}

// A line that is only inlined has no size, so its place in its function stands in.
static struct td_error *list_outline(struct side *side)
{
	TD_CLEANUP(td_map_free) struct td_map first_lines = { 0 };
	side->lines.count = side->keys.count = 0;
	const struct td_outline_row *rows = side->outline.items;
	for (size_t i = first_row(side); i < side->outline.count && rows[i].file == side->file;) {
		struct line line = { rows[i].line, rows[i].source_function };
		uint64_t size = 0;
		for (; i < side->outline.count && rows[i].file == side->file &&
		       rows[i].line == line.number;
		     i++)
			size += rows[i].size;
		if (!td_keys_have(&first_lines, line.function))
			TD_TRY(td_map_put(&first_lines, line.function,
					  TD_MIN(line.number, TD_NONE - 1)));
		uint64_t place = line.number - td_map_get(&first_lines, line.function);
		TD_TRY(td_vec_push(&side->lines, line));
		TD_TRY(td_vec_push(&side->keys, td_key_mix(line.function, size ?: ~place)));
	}
	return NULL;
}

static struct td_error *match_by_outline(struct side *here, struct side *there)
{
	TD_TRY(list_outline(here));
	TD_TRY(list_outline(there));
	TD_TRY(td_vec_resize(&here->partners, here->keys.count));
	TD_TRY(td_subsequence_find(
		(struct td_keys){ here->keys.items, (uint32_t)here->keys.count },
		(struct td_keys){ there->keys.items, (uint32_t)there->keys.count },
		here->partners.items));
	return match_partners(here, there);
}

static bool is_compiled_text(const struct td_edits *edits)
{
	return edits->is_known && edits->here.text->staleness == TD_SOURCE_FRESH &&
	       edits->there.text->staleness == TD_SOURCE_FRESH;
}

static struct td_error *match_file(struct side *here, struct side *there, const char *file)
{
	here->file = td_key_of(file);
	size_t first = first_row(here);
	if (first == here->outline.count || here->outline.items[first].file != here->file)
		return NULL;
	TD_CLEANUP(td_edits_deinit) struct td_edits edits = { 0 };
	TD_TRY(td_edits_find(here->code->trace, file, there->code->trace, &edits));
	there->file = td_key_of(edits.there.file);
	if (!edits.there.file || td_keys_have(&there->done, there->file))
		return NULL;
	return is_compiled_text(&edits) ? match_by_source(here, there, &edits) :
					  match_by_outline(here, there);
}

// Of the files that are left, two are one if they have a function of the same name.
static struct td_error *match_renamed_files(struct side *here, struct side *there)
{
	TD_CLEANUP(td_map_free) struct td_map rows = { 0 }; // by function
	td_vec_each (row, &there->outline) {
		if (!td_keys_have(&there->done, row->file))
			TD_TRY(td_map_put(&rows, row->source_function,
					  (uint32_t)(row - there->outline.items)));
	}
	td_vec_each (row, &here->outline) {
		uint32_t other = td_map_get(&rows, row->source_function);
		if (other == TD_NONE)
			continue;
		here->file = row->file;
		there->file = there->outline.items[other].file;
		if (!td_keys_have(&here->done, here->file) &&
		    !td_keys_have(&there->done, there->file))
			TD_TRY(match_by_outline(here, there));
	}
	return NULL;
}

static struct td_error *keep_outline(const struct side *side)
{
	td_vec_each (row, &side->outline) {
		uint64_t key =
			td_diff_code_match(side->code, td_line_identity(row->file, row->line)).key;
		TD_TRY(td_map_put(&side->code->outline, td_key_mix(row->function, key), 0));
	}
	return NULL;
}

struct td_error *td_lines_match(struct td_diff_code *here, struct td_diff_code *there)
{
	TD_CLEANUP(side_deinit) struct side ours = { here };
	TD_CLEANUP(side_deinit) struct side theirs = { there };
	TD_TRY(td_outline_read(here, &ours.outline));
	TD_TRY(td_outline_read(there, &theirs.outline));
	td_vec_each (line, &here->lines) {
		if (line == here->lines.items || line[-1].file != line->file)
			TD_TRY(match_file(&ours, &theirs, line->file));
	}
	TD_TRY(match_renamed_files(&ours, &theirs));
	TD_TRY(keep_outline(&ours));
	return keep_outline(&theirs);
}
