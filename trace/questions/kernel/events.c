// /events
#include "base/text.h"
#include "trace/questions/arguments.h"
#include "trace/questions/kernel/event_arguments.h"
#include "trace/questions/kernel/fields.h"
#include "trace/questions/kernel/printout.h"

#define DEFAULT_COUNT 100

static struct td_error *write_event(struct td_json *json, const struct td_selection *selection,
				    const struct td_event *event)
{
	struct td_printer *printer = selection->kernel->printer;
	struct td_printable entry;
	TD_TRY(td_printer_entry(printer, event, &entry));
	const char *text;
	TD_TRY(td_printer_text(printer, event, &text));
	td_json_begin_object(json, NULL);
	td_json_u64(json, "index", selection->index - 1);
	td_json_u64(json, "position", selection->position - 1);
	td_json_wide(json, "timeNs", event->time);
	td_json_u64(json, "cpu", event->cpu);
	td_json_i64(json, "pid", event->pid);
	td_json_string(json, "comm",
		       event->pid ? td_tables_comm(&printer->tables, event->pid) :
				    td_printer_comm(printer, 0));
	td_json_string(json, "system", entry.recipe->system);
	td_json_string(json, "name", entry.recipe->name);
	TD_TRY(td_json_fields(json, "fields", &entry));
	td_json_u64_if(json, "lostBefore", event->lost != TD_LOST_UNKNOWN, event->lost);
	td_json_string(json, "text", text);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_events(struct td_json *json, struct td_selection *selection,
				     uint64_t count)
{
	for (; count && !json->out->error; count--) {
		const struct td_event *event;
		TD_TRY(td_selection_next(selection, &event));
		if (!event)
			break;
		TD_TRY(write_event(json, selection, event));
	}
	return NULL;
}

static struct td_error *answer_events(const struct td_query *query)
{
	TD_CLEANUP(td_selection_deinit) struct td_selection selection = { 0 };
	TD_TRY(td_selection_read(query, &selection));
	struct td_printer *printer = selection.kernel->printer;
	TD_TRY(td_printer_set_flags(printer, td_get_string(query->args, "flags")));
	if (td_text_equal(td_get_string(query->args, "format"), "text"))
		return td_printer_list(printer, &selection,
				       td_get_u64(query->args, "count", UINT64_MAX), query->out);
	struct td_json json = { query->out };
	uint64_t count = td_get_u64(query->args, "count", DEFAULT_COUNT);
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "total", selection.total);
	td_json_u64(&json, "start", selection.index);
	td_json_u64_if(&json, "next", count < selection.total - selection.index,
		       selection.index + count);
	td_json_begin_array(&json, "events");
	TD_TRY(write_events(&json, &selection, count));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *check_place(struct json_object *args, const char *format)
{
	if (json_object_object_get_ex(args, "position", NULL) &&
	    (json_object_object_get_ex(args, "start", NULL) || td_get_string(args, "time")))
		return td_error_new(TD_BAD_ARGUMENT,
				    "give only one of \"position\", \"start\" and \"time\"");
	return td_check_range(args, format);
}

static const char *const formats[] = { "json", "text", NULL };

static const struct td_parameter parameters[] = {
	{ "instance", TD_STRING },
	{ "cpu", TD_STRING },
	{ "pid", TD_STRING },
	{ "name", TD_STRING },
	{ "task", TD_STRING },
	{ "function", TD_STRING },
	{ "until", TD_STRING },
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "time", TD_STRING },
	{ "position", TD_INTEGER, 0, INT64_MAX },
	{ "count", TD_INTEGER, 0, INT64_MAX },
	{ "format", TD_ENUM, .choices = formats },
	{ "flags", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_events_question = {
	.path = "/v1/traces/{id}/events",
	.parameters = parameters,
	.formats = formats,
	.on_kernel = answer_events,
	.check = check_place,
};
