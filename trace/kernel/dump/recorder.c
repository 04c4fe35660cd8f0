// The flight recorder, and the small files of tracefs that go with it.
#include "trace/kernel/dump/recorder.h"

#include <inttypes.h>

#include "trace/kernel/dump/internal.h"

#define MAX_SAVED_COMMANDS (1 << 20)
#define MAX_PRINTK_FORMATS 65536
#define NO_PID UINT32_MAX

struct td_error *td_dump_take_text(struct td_writer *out, char **ret)
{
	TD_TRY(td_writer_finish(out));
	TD_TRY_ALLOC(*ret, strdup(out->data ?: ""));
	return NULL;
}

static void write_header_page(struct td_dump_reader *reader, struct td_writer *out)
{
	uint64_t time = td_dump_reader_offset(reader, "buffer_data_page.time_stamp");
	uint64_t commit = td_dump_reader_offset(reader, "buffer_data_page.commit");
	uint64_t data = td_dump_reader_offset(reader, "buffer_data_page.data");
	if (reader->error)
		return;
	td_writef(out,
		  "\tfield: u64 timestamp;\toffset:%" PRIu64 ";\tsize:8;\tsigned:0;\n"
		  "\tfield: local_t commit;\toffset:%" PRIu64 ";\tsize:8;\tsigned:1;\n"
		  "\tfield: int overwrite;\toffset:%" PRIu64 ";\tsize:1;\tsigned:1;\n"
		  "\tfield: char data;\toffset:%" PRIu64 ";\tsize:%" PRIu64 ";\tsigned:1;\n",
		  time, commit, commit, data, TD_DUMP_PAGE_SIZE - data);
}

static void write_header_event(struct td_dump_reader *reader, struct td_writer *out)
{
	unsigned type_bits = td_dump_reader_member(reader, "ring_buffer_event.type_len").bit_size;
	unsigned time_bits = td_dump_reader_member(reader, "ring_buffer_event.time_delta").bit_size;
	int padding = (int)td_dump_reader_enum(reader, "RINGBUF_TYPE_PADDING");
	int extend = (int)td_dump_reader_enum(reader, "RINGBUF_TYPE_TIME_EXTEND");
	int stamp = (int)td_dump_reader_enum(reader, "RINGBUF_TYPE_TIME_STAMP");
	int data = (int)td_dump_reader_enum(reader, "RINGBUF_TYPE_DATA_TYPE_LEN_MAX");
	if (reader->error)
		return;
	td_writef(
		out,
		"# compressed entry header\n"
		"\ttype_len    : %4u bits\n\ttime_delta  : %4u bits\n\tarray       :   32 bits\n\n"
		"\tpadding     : type == %d\n\ttime_extend : type == %d\n"
		"\ttime_stamp : type == %d\n\tdata max type_len  == %d\n",
		type_bits, time_bits, padding, extend, stamp, data);
}

static void write_saved_cmdlines(struct td_dump_reader *reader, struct td_writer *out)
{
	uint64_t saved = td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "savedcmd"));
	uint64_t count = td_dump_reader_get(reader, saved, "saved_cmdlines_buffer.cmdline_num");
	uint64_t pids =
		td_dump_reader_get(reader, saved, "saved_cmdlines_buffer.map_cmdline_to_pid");
	// A pointer, or in later kernels a flexible array.
	struct td_dump_member member =
		td_dump_reader_member(reader, "saved_cmdlines_buffer.saved_cmdlines");
	uint64_t names = member.size ? td_dump_reader_u64(reader, saved + member.offset) :
				       saved + member.offset;
	uint64_t length = td_dump_reader_size(reader, "task_struct.comm");
	for (uint64_t i = 0; i < TD_MIN(count, MAX_SAVED_COMMANDS) && !reader->error; i++) {
		uint32_t pid = td_dump_reader_u32(reader, pids + i * sizeof(pid));
		if (pid == NO_PID)
			continue;
		char name[64];
		td_dump_reader_string(reader, names + i * length, name,
				      TD_MIN(length, sizeof(name) - 1) + 1);
		name[strcspn(name, "\n")] = '\0';
		if (*name)
			td_writef(out, "%u %s\n", pid, name);
	}
}

static void write_printk_format(struct td_dump_reader *reader, uint64_t address,
				struct td_writer *out)
{
	char text[1024];
	if (!address || !*td_dump_reader_string(reader, address, text, sizeof(text)))
		return;
	td_writef(out, "0x%" PRIx64 " : \"", address);
	for (const char *c = text; *c; c++) {
		const char *escape = *c == '\n' ? "\\n" :
				     *c == '\t' ? "\\t" :
				     *c == '"'	? "\\\"" :
						  NULL;
		td_write(out, escape ?: c, escape ? 2 : 1);
	}
	td_write_text(out, "\"\n");
}

static void write_printk_section(struct td_dump_reader *reader, const char *start_name,
				 const char *stop_name, struct td_writer *out)
{
	uint64_t start = td_dump_reader_symbol(reader, start_name);
	uint64_t count = (td_dump_reader_symbol(reader, stop_name) - start) / sizeof(start);
	for (uint64_t i = 0; i < TD_MIN(count, MAX_PRINTK_FORMATS) && !reader->error; i++)
		write_printk_format(reader, td_dump_reader_u64(reader, start + i * sizeof(start)),
				    out);
}

static void write_printk_formats(struct td_dump_reader *reader, struct td_writer *out)
{
	write_printk_section(reader, "__start___trace_bprintk_fmt", "__stop___trace_bprintk_fmt",
			     out);
	write_printk_section(reader, "__start___tracepoint_str", "__stop___tracepoint_str", out);
	const struct td_dump_symbol *of_modules =
		td_dump_symbol(reader->dump, "trace_bprintk_fmt_list");
	if (!of_modules)
		return;
	struct td_list_walk walk = td_dump_reader_list(
		reader, of_modules->address, "trace_bprintk_fmt.list", MAX_PRINTK_FORMATS);
	while (td_dump_reader_next(reader, &walk))
		write_printk_format(reader,
				    td_dump_reader_get(reader, walk.entry, "trace_bprintk_fmt.fmt"),
				    out);
}

static void write_kallsyms(struct td_dump_reader *reader, struct td_writer *out)
{
	td_vec_each (symbol, &reader->dump->symbols) {
		td_writef(out, "%016" PRIx64 " %c %s", symbol->address, symbol->type, symbol->name);
		if (symbol->module)
			td_writef(out, "\t[%s]", symbol->module);
		td_write_char(out, '\n');
	}
}

static void write_variables(struct td_dump_reader *reader, struct td_writer *out)
{
	static const char *const names[] = { "vmemmap_base", "page_offset_base", "vmalloc_base",
					     "phys_base" };
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		const struct td_dump_symbol *symbol = td_dump_symbol(reader->dump, names[i]);
		uint64_t value = symbol ? td_dump_reader_u64(reader, symbol->address) : 0;
		if (symbol && !reader->error)
			td_writef(out, "%s %" PRIx64 "\n", names[i], value);
	}
	if (td_dump_has(reader->dump, "page"))
		td_writef(out, "sizeof_struct_page %" PRIx64 "\n",
			  td_dump_reader_size(reader, "page"));
}

struct td_error *td_dump_read_flight(struct td_dump *dump, struct td_flight *flight)
{
	flight->long_size = sizeof(uint64_t);
	TD_TRY_ALLOC(flight->release, strdup(td_dump_info(dump, "OSRELEASE")));
	TD_TRY(td_dump_read_instances(dump, flight));
	td_flight_sort(flight);
	td_dump_read_formats(dump, flight);
	const struct {
		const char *name;
		void (*write)(struct td_dump_reader *reader, struct td_writer *out);
		char **text;
	} files[] = {
		{ "header_page", write_header_page, &flight->header_page },
		{ "header_event", write_header_event, &flight->header_event },
		{ "saved_cmdlines", write_saved_cmdlines, &flight->saved_cmdlines },
		{ "printk_formats", write_printk_formats, &flight->printk_formats },
		{ "kallsyms", write_kallsyms, &flight->kallsyms },
		{ "the memory layout", write_variables, &flight->variables },
	};
	for (size_t i = 0; i < TD_COUNT(files); i++) {
		struct td_dump_reader reader = { dump };
		TD_AUTO_WRITER struct td_writer out = { 0 };
		files[i].write(&reader, &out);
		td_dump_warn(dump, reader.error, "%s is incomplete", files[i].name);
		if (out.size || out.error)
			TD_TRY(td_dump_take_text(&out, files[i].text));
	}
	return NULL;
}
