#include "service/output/excerpt.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "service/output/frames.h"
#include "service/output/print.h"

#define TAB_COLUMNS 4
#define MAX_INDENTATION 40U
#define MAX_CODE_BYTES 160
#define MAX_FUNCTION_BYTES 100
#define MAX_FORMER_LINES 2U

static const char *from_here(const char *path)
{
	TD_AUTO_FREE char *here = getcwd(NULL, 0);
	return here && td_starts_with(path, here) && path[strlen(here)] == '/' ?
		       path + strlen(here) + 1 :
		       path;
}

void td_place_write(struct json_object *place, struct td_writer *out)
{
	const char *file = td_get_string(place, "file");
	if (!file) {
		td_frame_write(place, out);
		return;
	}
	TD_AUTO_FREE char *function =
		td_shortened(td_get_string(place, "function") ?: "?", MAX_FUNCTION_BYTES);
	td_writef(out, "%s at %s:%" PRIu64, function ?: "?", from_here(file),
		  td_get_u64(place, "line", 0));
}

static const char *text_at(struct json_object *lines, size_t place)
{
	return json_object_get_string(json_object_array_get_idx(lines, place)) ?: "";
}

// SIZE_MAX for a blank line.
static size_t indentation_of(const char *text)
{
	size_t columns = 0;
	for (; *text == ' ' || *text == '\t'; text++)
		columns += *text == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
	return *text ? columns : SIZE_MAX;
}

// Leaves out `margin` columns of indentation.
static struct td_error *print_code(const char *label, const char *text, size_t margin, FILE *out)
{
	size_t columns = indentation_of(text);
	columns = columns == SIZE_MAX || columns < margin ? 0 : columns - margin;
	TD_AUTO_FREE char *code = NULL;
	TD_TRY_ALLOC(code, td_shortened(text + strspn(text, " \t"), MAX_CODE_BYTES));
	for (char *tab = code; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	td_print(out, "%10s |%*s%s", label, *code ? (int)TD_MIN(columns, MAX_INDENTATION) + 1 : 0,
		 "", code);
	return NULL;
}

static struct td_error *print_former(struct json_object *edit, size_t margin, FILE *out)
{
	struct json_object *former = td_get_member(edit, "former", json_type_array);
	size_t count = td_get_length(former);
	for (size_t i = 0; i < TD_MIN(count, MAX_FORMER_LINES); i++)
		TD_TRY(print_code("was", text_at(former, i), margin, out));
	if (count > MAX_FORMER_LINES)
		TD_TRY(print_code("was", "...", margin, out));
	return NULL;
}

struct td_error *td_excerpt_print(struct json_object *place, uint64_t before, uint64_t after,
				  FILE *out)
{
	struct json_object *source = td_get_member(place, "source", json_type_object);
	struct json_object *lines = td_get_member(source, "lines", json_type_array);
	uint64_t base = td_get_u64(source, "firstLine", 0);
	uint64_t at = td_get_u64(place, "line", 0) - base;
	if (at >= td_get_length(lines))
		return NULL;
	size_t first = at - TD_MIN(at, before), last = TD_MIN(at + after, td_get_length(lines) - 1);
	while (first < at && indentation_of(text_at(lines, first)) == SIZE_MAX)
		first++;
	while (last > at && indentation_of(text_at(lines, last)) == SIZE_MAX)
		last--;
	size_t margin = SIZE_MAX;
	for (size_t i = first; i <= last; i++)
		margin = TD_MIN(margin, indentation_of(text_at(lines, i)));

	// As in a diff, the old lines stand before the new. Those of an edit out of view are left
	// out.
	struct json_object *edit = td_get_member(place, "edit", json_type_object);
	uint64_t edit_at = td_get_u64(edit, "line", 0);
	if (edit_at < base + first && edit_at + td_get_u64(edit, "count", 0) > base + first)
		edit_at = base + first;
	for (size_t i = first; i <= last + 1; i++) {
		if (base + i == edit_at)
			TD_TRY(print_former(edit, margin, out));
		char label[32];
		snprintf(label, sizeof(label), "%s %" PRIu64, i == at ? "=>" : "", base + i);
		if (i <= last)
			TD_TRY(print_code(label, text_at(lines, i), margin, out));
	}
	if (td_get_string(source, "stale"))
		td_print(out, "%12s (the file has changed since it was compiled)", "");
	return NULL;
}
