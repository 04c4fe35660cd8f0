#include "service/ending.h"

#include <inttypes.h>

#include "service/print.h"
#include "service/remote.h"
#include "trace/bundle/system_path.h"

#define STACK_QUERY "/threads/main/stack?limit=30"
#define LINES_QUERY "/threads/main/lines?count=10"

static bool is_own(struct json_object *frame, struct json_object *modules)
{
	if (td_is_system_path(td_get_string(frame, "file") ?: ""))
		return false;
	for (size_t i = 0; i < td_get_length(modules); i++) {
		struct json_object *module = json_object_array_get_idx(modules, i);
		if (td_text_equal(td_get_string(module, "name"), td_get_string(frame, "module")))
			return !td_is_system_path(td_get_string(module, "systemPath") ?: "");
	}
	return false;
}

static struct td_error *print_frame(struct json_object *frame, size_t number, bool is_marked,
				    FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_writef(&line, "%2s #%-2zu %s`%s", is_marked ? "=>" : "", number,
		  td_get_string(frame, "module") ?: "?",
		  td_get_string(frame, "function")	  ?:
			  td_get_string(frame, "address") ?:
							    "?");
	if (td_get_bool(frame, "inlined", false))
		td_write_text(&line, " [inlined]");
	if (td_get_string(frame, "file"))
		td_writef(&line, " at %s:%" PRIu64, td_get_string(frame, "file"),
			  td_get_u64(frame, "line", 0));
	TD_TRY(td_writer_finish(&line));
	td_print(out, "%s", line.data);
	return NULL;
}

static struct td_error *print_stack(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *stack = NULL;
	TD_TRY(td_remote_get(client, id, STACK_QUERY, &stack));
	struct json_object *frames = td_get_member(stack, "frames", json_type_array);
	size_t count = td_get_length(frames);
	if (!count)
		return NULL;
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_remote_get(client, id, "/modules?limit=1000", &page));
	struct json_object *modules = td_get_member(page, "modules", json_type_array);
	size_t own = 0;
	while (own < count && !is_own(json_object_array_get_idx(frames, own), modules))
		own++;

	fputs("\nStack at the end, innermost first:\n", out);
	for (size_t i = 0; i < count; i++)
		TD_TRY(print_frame(json_object_array_get_idx(frames, i), i, i == own, out));
	if (td_get_u64(stack, "depth", 0) > count)
		td_print(out, "   ... of %s frames", td_format_count(stack, "depth").text);
	if (!td_get_bool(stack, "complete", true))
		td_print(out, "   ... the trace does not show the outermost callers");
	return NULL;
}

static struct td_error *print_lines(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_remote_get(client, id, LINES_QUERY, &page));
	struct json_object *lines = td_get_member(page, "lines", json_type_array);
	if (td_get_length(lines))
		fputs("\nThe program's last source lines, oldest first:\n", out);
	for (size_t i = 0; i < td_get_length(lines); i++) {
		struct json_object *line = json_object_array_get_idx(lines, i);
		td_print(out, "   %s:%" PRIu64 " in %s", td_get_string(line, "file") ?: "?",
			 td_get_u64(line, "line", 0), td_get_string(line, "function") ?: "?");
	}
	return NULL;
}

struct td_error *td_ending_print(struct td_client *client, const char *id, FILE *out)
{
	TD_TRY(print_stack(client, id, out));
	return print_lines(client, id, out);
}
