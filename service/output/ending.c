#include "service/output/ending.h"

#include <inttypes.h>

#include "service/client/remote.h"
#include "service/output/frames.h"
#include "service/output/print.h"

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

// One line for several frames. It names the one that is next to own code.
static struct td_error *print_folded(struct json_object *frames, size_t from, size_t to, FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_frame_write(
		json_object_array_get_idx(frames, to < td_get_length(frames) ? to - 1 : from),
		&line);
	TD_TRY(td_writer_finish(&line));
	td_print(out, "   #%zu-%zu %s, and %zu more outside own code", from, to - 1, line.data,
		 to - from - 1);
	return NULL;
}

static size_t skip_foreign(struct json_object *frames, size_t at)
{
	while (at < td_get_length(frames) &&
	       !td_get_bool(json_object_array_get_idx(frames, at), "own", false))
		at++;
	return at;
}

static struct td_error *print_stack(struct json_object *stack, FILE *out)
{
	struct json_object *frames = td_get_member(stack, "frames", json_type_array);
	size_t count = td_get_length(frames);
	if (!count)
		return NULL;
	size_t own = td_frames_find_own(frames);

	fputs("\nStack at the end, innermost first:\n", out);
	for (size_t i = 0, next; i < count; i = next) {
		next = own < count ? TD_MAX(skip_foreign(frames, i), i + 1) : i + 1;
		TD_TRY(next - i > 1 ?
			       print_folded(frames, i, next, out) :
			       print_frame(json_object_array_get_idx(frames, i), i, i == own, out));
	}
	if (td_get_u64(stack, "depth", 0) > count)
		td_print(out, "   ... of %s frames", td_format_count(stack, "depth").text);
	if (!td_get_bool(stack, "complete", true))
		td_print(out, "   ... the trace does not show the outermost callers");
	return NULL;
}

static struct td_error *print_other_threads(struct json_object *ending, FILE *out)
{
	struct json_object *threads = td_get_member(ending, "otherThreads", json_type_array);
	if (td_get_length(threads))
		fputs("\nWhere the other threads were:\n", out);
	for (size_t i = 0; i < td_get_length(threads); i++) {
		struct json_object *thread = json_object_array_get_idx(threads, i);
		TD_AUTO_WRITER struct td_writer line = { 0 };
		td_frame_write(td_get_member(thread, "frame", json_type_object), &line);
		if (td_get_string(thread, "callee"))
			td_writef(&line, ", in %s", td_get_string(thread, "callee"));
		if (td_get_u64(thread, "count", 1) > 1)
			td_writef(&line, ", like %" PRIu64 " more",
				  td_get_u64(thread, "count", 1) - 1);
		TD_TRY(td_writer_finish(&line));
		uint64_t goroutine = td_get_u64(thread, "goroutine", 0);
		td_print(out, "   %s%" PRIu64 " %s", goroutine ? "goroutine " : "",
			 goroutine ?: td_get_u64(thread, "tid", 0), line.data);
	}
	uint64_t examined = td_get_u64(ending, "examinedThreads", 0);
	if (examined < td_get_u64(ending, "threads", 0))
		td_print(out, "   ... only %" PRIu64 " of the threads were looked at", examined);
	return NULL;
}

static void print_lines(struct json_object *lines, FILE *out)
{
	if (td_get_length(lines))
		fputs("\nThe program's last source lines, oldest first:\n", out);
	for (size_t i = 0; i < td_get_length(lines); i++) {
		struct json_object *line = json_object_array_get_idx(lines, i);
		td_print(out, "   %s:%" PRIu64 " in %s", td_get_string(line, "file") ?: "?",
			 td_get_u64(line, "line", 0), td_get_string(line, "function") ?: "?");
	}
}

struct td_error *td_ending_print(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *ending = NULL;
	TD_TRY(td_remote_get(client, id, "/ending", &ending));
	TD_TRY(print_stack(td_get_member(ending, "stack", json_type_object), out));
	print_lines(td_get_member(ending, "lines", json_type_array), out);
	return print_other_threads(ending, out);
}
