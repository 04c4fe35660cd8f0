#include "service/output/values.h"

#include "base/writer.h"
#include "service/output/print.h"

#define MAX_CALLS 8

static struct td_error *print_call(struct json_object *frame, struct json_object *arguments,
				   FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_writef(&line, "  %s:", td_get_string(frame, "function") ?: "?");
	for (size_t i = 0; i < td_get_length(arguments); i++) {
		struct json_object *argument = json_object_array_get_idx(arguments, i);
		td_writef(&line, "%s %s = %s", i ? "," : "", td_get_string(argument, "name") ?: "?",
			  td_get_string(argument, "value") ?: "<unavailable>");
	}
	TD_TRY(td_writer_finish(&line));
	td_print(out, "%s", line.data);
	return NULL;
}

struct td_error *td_values_print(struct json_object *failure, FILE *out)
{
	if (td_get_string(failure, "faultAddress"))
		td_print(out, "Faulting address: %s", td_get_string(failure, "faultAddress"));
	struct json_object *stack = td_get_member(failure, "stack", json_type_array);
	for (size_t i = 0, calls = 0; i < td_get_length(stack) && calls <= MAX_CALLS; i++) {
		struct json_object *frame = json_object_array_get_idx(stack, i);
		struct json_object *arguments = td_get_member(frame, "arguments", json_type_array);
		if (!td_get_length(arguments))
			continue;
		if (!calls)
			td_print(out, "Arguments, as they were at the end:");
		if (calls++ < MAX_CALLS)
			TD_TRY(print_call(frame, arguments, out));
		else
			td_print(out, "  ... and those of further callers");
	}
	return NULL;
}
