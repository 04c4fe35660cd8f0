// The events' formats, as tracefs prints them.
#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define MAX_EVENT_TYPES 65536
#define MAX_FIELDS 1024
#define MAX_PRINT_FORMAT_BYTES (64 << 10)
#define MAX_TOTAL_BYTES (64 << 20)

struct catalog {
	struct td_flight *flight;
	uint64_t tracepoint_flag;
	char *common_fields;
	size_t total_bytes;
};

static void write_field(struct td_dump_reader *reader, uint64_t field, struct td_writer *out)
{
	char type[256], name[256];
	td_dump_reader_text(reader, field, "ftrace_event_field.type", type, sizeof(type));
	td_dump_reader_text(reader, field, "ftrace_event_field.name", name, sizeof(name));
	const char *bounds = td_starts_with(type, "__data_loc") ? "" : strchrnul(type, '[');
	td_writef(out, "\tfield:%.*s %s", (int)(strlen(type) - strlen(bounds)), type, name);
	if (*bounds && td_dump_has(reader->dump, "ftrace_event_field.len")) {
		// The type may spell the length as a macro. "%.0" prints nothing for 0.
		td_writef(out, "[%.0" PRIu64 "]",
			  td_dump_reader_get(reader, field, "ftrace_event_field.len"));
	} else {
		td_write_text(out, bounds);
	}
	td_writef(out, ";\toffset:%u;\tsize:%u;\tsigned:%d;\n",
		  (unsigned)td_dump_reader_get(reader, field, "ftrace_event_field.offset"),
		  (unsigned)td_dump_reader_get(reader, field, "ftrace_event_field.size"),
		  td_dump_reader_get(reader, field, "ftrace_event_field.is_signed") != 0);
}

static void write_fields(struct td_dump_reader *reader, uint64_t head, struct td_writer *out)
{
	struct td_list_walk walk =
		td_dump_reader_list_backwards(reader, head, "ftrace_event_field.link", MAX_FIELDS);
	while (td_dump_reader_next(reader, &walk))
		write_field(reader, walk.entry, out);
}

// A class has its list of fields, or a function that finds one in the event's `data`.
static uint64_t find_fields(struct td_dump_reader *reader, uint64_t call, uint64_t class)
{
	static const char *const getters[][2] = {
		{ "syscall_get_enter_fields", "syscall_metadata.enter_fields" },
		{ "user_event_get_fields", "user_event.fields" },
	};
	uint64_t getter = td_dump_reader_get(reader, class, "trace_event_class.get_fields");
	if (!getter)
		return class + td_dump_reader_offset(reader, "trace_event_class.fields");
	for (size_t i = 0; i < TD_COUNT(getters); i++) {
		const struct td_dump_symbol *symbol = td_dump_symbol(reader->dump, getters[i][0]);
		if (symbol && symbol->address == getter)
			return td_dump_reader_get(reader, call, "trace_event_call.data") +
			       td_dump_reader_offset(reader, getters[i][1]);
	}
	td_dump_reader_check(reader,
			     td_error_new(TD_INVALID, "an unknown function lists its fields"));
	return 0;
}

static struct td_error *add_format(struct catalog *catalog, const char *system, const char *name,
				   struct td_writer *text)
{
	// They will name folders in an export.
	if (!*system || !*name || *system == '.' || *name == '.' || strchr(system, '/') ||
	    strchr(name, '/'))
		return td_error_new(TD_INVALID, "its name is damaged");
	struct td_flight_format format = { strdup(system), strdup(name) };
	catalog->total_bytes += text->size;
	struct td_error *err = format.system && format.name ? NULL : td_error_no_memory();
	err = err ?: td_dump_take_text(text, &format.text);
	err = err ?: td_vec_push(&catalog->flight->formats, format);
	if (err) {
		free(format.system);
		free(format.name);
		free(format.text);
	}
	return err;
}

static struct td_error *read_format(struct td_dump *dump, struct catalog *catalog, uint64_t call)
{
	struct td_dump_reader reader = { dump };
	char system[NAME_MAX + 1], name[NAME_MAX + 1], print_format[MAX_PRINT_FORMAT_BYTES];
	uint64_t class = td_dump_reader_get(&reader, call, "trace_event_call.class");
	td_dump_reader_text(&reader, class, "trace_event_class.system", system, sizeof(system));
	if (td_dump_reader_get(&reader, call, "trace_event_call.flags") & catalog->tracepoint_flag)
		td_dump_reader_text(&reader,
				    td_dump_reader_get(&reader, call, "trace_event_call.tp"),
				    "tracepoint.name", name, sizeof(name));
	else
		td_dump_reader_text(&reader, call, "trace_event_call.name", name, sizeof(name));

	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_writef(&out, "name: %s\nID: %d\nformat:\n%s\n", name,
		  (int)td_dump_reader_get(&reader, call, "trace_event_call.event.type"),
		  catalog->common_fields);
	write_fields(&reader, find_fields(&reader, call, class), &out);
	td_writef(&out, "\nprint fmt: %s\n",
		  td_dump_reader_text(&reader, call, "trace_event_call.print_fmt", print_format,
				      sizeof(print_format)));
	return td_dump_reader_finish(&reader) ?: add_format(catalog, system, name, &out);
}

static void read_all(struct td_dump_reader *list, struct catalog *catalog)
{
	struct td_error *first_loss = NULL;
	size_t lost_count = 0;
	// From the oldest: the kernel's own lie in its image, which is the likeliest to be whole.
	struct td_list_walk walk =
		td_dump_reader_list_backwards(list, td_dump_reader_symbol(list, "ftrace_events"),
					      "trace_event_call.list", MAX_EVENT_TYPES);
	while (td_dump_reader_next(list, &walk)) {
		struct td_error *err = read_format(list->dump, catalog, walk.entry);
		if (err && !lost_count++)
			first_loss = err;
		else
			td_error_free(err);
		if (catalog->total_bytes > MAX_TOTAL_BYTES)
			td_dump_reader_check(list,
					     td_error_new(TD_TOO_LARGE, "they take over %d MiB",
							  MAX_TOTAL_BYTES >> 20));
	}
	td_dump_warn(list->dump, first_loss, "formats of events are missing (%zu)", lost_count);
}

void td_dump_read_formats(struct td_dump *dump, struct td_flight *flight)
{
	struct td_dump_reader reader = { dump };
	TD_AUTO_WRITER struct td_writer common = { 0 };
	write_fields(&reader, td_dump_reader_symbol(&reader, "ftrace_common_fields"), &common);
	td_dump_reader_check(&reader, td_writer_finish(&common));
	struct catalog catalog = { flight,
				   td_dump_reader_enum(&reader, "TRACE_EVENT_FL_TRACEPOINT"),
				   common.data };
	read_all(&reader, &catalog);
	td_dump_warn(dump, reader.error, "formats of events are missing");
}
