#include "service/output/ending.h"

#include <inttypes.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/output/frames.h"
#include "service/output/print.h"

#define STACK_QUERY "/threads/main/stack?limit=30"
#define LINES_QUERY "/threads/main/lines?count=10"
#define MAX_OTHER_THREADS 64

static struct td_error *print_frame(struct json_object *frame, size_t number, bool is_marked,
				    FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_writef(&line, "%2s #%-2zu ", is_marked ? "=>" : "", number);
	td_frame_write(frame, &line);
	TD_TRY(td_writer_finish(&line));
	td_print(out, "%s", line.data);
	return NULL;
}

static struct td_error *print_stack(struct td_client *client, const char *id,
				    struct json_object *modules, FILE *out)
{
	TD_AUTO_JSON struct json_object *stack = NULL;
	TD_TRY(td_remote_get(client, id, STACK_QUERY, &stack));
	struct json_object *frames = td_get_member(stack, "frames", json_type_array);
	size_t count = td_get_length(frames);
	if (!count)
		return NULL;
	size_t own = td_frames_find_own(frames, modules);

	fputs("\nStack at the end, innermost first:\n", out);
	for (size_t i = 0; i < count; i++)
		TD_TRY(print_frame(json_object_array_get_idx(frames, i), i, i == own, out));
	if (td_get_u64(stack, "depth", 0) > count)
		td_print(out, "   ... of %s frames", td_format_count(stack, "depth").text);
	if (!td_get_bool(stack, "complete", true))
		td_print(out, "   ... the trace does not show the outermost callers");
	return NULL;
}

// Writes nothing for a thread that had left the program's code, as one that exited has.
static struct td_error *write_whereabouts(struct td_client *client, const char *id, uint64_t tid,
					  struct json_object *modules, struct td_writer *out)
{
	char query[64];
	snprintf(query, sizeof(query), "/threads/%" PRIu64 "/stack?limit=100", tid);
	TD_AUTO_JSON struct json_object *stack = NULL;
	TD_TRY(td_remote_get(client, id, query, &stack));
	struct json_object *frames = td_get_member(stack, "frames", json_type_array);
	size_t own = td_frames_find_own(frames, modules);
	if (own == td_get_length(frames) ||
	    td_text_equal(td_get_string(json_object_array_get_idx(frames, 0), "function"), "_exit"))
		return NULL;
	struct json_object *frame = json_object_array_get_idx(frames, own);
	td_frame_write(frame, out);
	while (own--) {
		struct json_object *callee = json_object_array_get_idx(frames, own);
		const char *name = td_get_string(callee, "function");
		if (name && !td_text_equal(td_get_string(callee, "module"),
					   td_get_string(frame, "module"))) {
			td_writef(out, ", in %s", name);
			break;
		}
	}
	return td_writer_finish(out);
}

// In a deadlock, these tell more than the main thread. Of many, the newest are likeliest to live.
static struct td_error *print_other_threads(struct td_client *client, const char *id,
					    struct json_object *modules, FILE *out)
{
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_remote_get(client, id, "/threads?limit=1000", &page));
	struct json_object *threads = td_get_member(page, "threads", json_type_array);
	size_t count = td_get_length(threads), first = count - TD_MIN(count, MAX_OTHER_THREADS);
	const char *heading = "\nWhere the other threads were:\n";
	for (size_t i = first; i < count; i++) {
		struct json_object *thread = json_object_array_get_idx(threads, i);
		if (td_get_bool(thread, "main", false) || !td_get_u64(thread, "instructions", 0))
			continue;
		uint64_t tid = td_get_u64(thread, "tid", 0);
		TD_AUTO_WRITER struct td_writer line = { 0 };
		TD_TRY(write_whereabouts(client, id, tid, modules, &line));
		if (!line.size)
			continue;
		fputs(heading, out);
		heading = "";
		td_print(out, "   %" PRIu64 " %s", tid, line.data);
	}
	if (first)
		td_print(out, "   ... only %d of the threads were looked at", MAX_OTHER_THREADS);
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
	TD_AUTO_JSON struct json_object *modules = NULL;
	TD_TRY(td_frames_get_modules(client, id, &modules));
	TD_TRY(print_stack(client, id, modules, out));
	TD_TRY(print_lines(client, id, out));
	return print_other_threads(client, id, modules, out);
}
