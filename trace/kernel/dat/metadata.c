// The texts and options that versions 6 and 7 have in common.
#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/kernel/dat/reader.h"

// Event ids have 16 bits.
#define MAX_FORMATS 65536
#define MAX_NAME_BYTES 255

static struct td_error *keep_text(struct td_bytes text, char **ret)
{
	if (!text.size)
		return NULL;
	free(*ret);
	TD_TRY_ALLOC(*ret, strndup((const char *)text.data, text.size));
	return NULL;
}

static struct td_error *read_text(struct td_dat_cursor *cursor, size_t count_size, const char *what,
				  char **ret)
{
	struct td_bytes text = td_dat_counted(cursor, count_size);
	return td_dat_check(cursor, what) ?: keep_text(text, ret);
}

static struct td_error *read_header(struct td_dat_cursor *cursor, const char *name, char **ret)
{
	cursor->is_short |= !td_dat_accept(cursor, name);
	return read_text(cursor, 8, name, ret);
}

// The file's own size of a long is that of user space. The kernel's is that of `commit`.
static struct td_error *read_headers(struct td_flight *flight, struct td_dat_cursor *cursor)
{
	TD_TRY(read_header(cursor, "header_page", &flight->header_page));
	const char *commit = strstr(flight->header_page ?: "", "commit;");
	const char *size = strstr(commit ?: "", "size:");
	if (size && (size[5] == '4' || size[5] == '8'))
		flight->long_size = (uint8_t)(size[5] - '0');
	return read_header(cursor, "header_event", &flight->header_event);
}

static struct td_error *add_format(struct td_flight *flight, const char *system,
				   struct td_bytes text)
{
	if (flight->formats.count == MAX_FORMATS || strlen(system) > MAX_NAME_BYTES)
		return td_dat_damaged("it lists more formats, or longer names, than a kernel has");
	TD_TRY(td_vec_resize(&flight->formats, flight->formats.count + 1));
	struct td_flight_format *format = td_vec_last(&flight->formats);
	TD_TRY_ALLOC(format->system, strdup(system));
	TD_TRY(keep_text(text, &format->text));
	if (!format->text || sscanf(format->text, "name: %255ms", &format->name) != 1)
		return td_dat_damaged("an event's format does not begin with its name");
	return NULL;
}

static struct td_error *read_system(struct td_flight *flight, const char *system,
				    struct td_dat_cursor *cursor)
{
	for (uint64_t left = td_dat_number(cursor, 4); left && !cursor->is_short; left--) {
		struct td_bytes text = td_dat_counted(cursor, 8);
		// trace-cmd stores nothing for a format that it could not read.
		if (text.size)
			TD_TRY(add_format(flight, system, text));
	}
	return td_dat_check(cursor, "event formats");
}

static struct td_error *read_systems(struct td_flight *flight, struct td_dat_cursor *cursor)
{
	for (uint64_t left = td_dat_number(cursor, 4); left; left--)
		TD_TRY(read_system(flight, td_dat_string(cursor), cursor));
	return td_dat_check(cursor, "event formats");
}

struct td_error *td_dat_read_metadata(struct td_flight *flight, enum td_dat_option part,
				      struct td_dat_cursor *cursor)
{
	switch (part) {
	case TD_DAT_HEADER_INFO:
		return read_headers(flight, cursor);
	case TD_DAT_FTRACE_EVENTS:
		return read_system(flight, "ftrace", cursor);
	case TD_DAT_EVENT_FORMATS:
		return read_systems(flight, cursor);
	case TD_DAT_KALLSYMS:
		return read_text(cursor, 4, "kallsyms", &flight->kallsyms);
	case TD_DAT_PRINTK:
		return read_text(cursor, 4, "printk_formats", &flight->printk_formats);
	default:
		return read_text(cursor, 8, "saved_cmdlines", &flight->saved_cmdlines);
	}
}

struct td_error *td_dat_read_clock(struct td_bytes text, char **clock)
{
	const uint8_t *open = memchr(text.data, '[', text.size);
	const uint8_t *close =
		open ? memchr(open, ']', text.size - (size_t)(open - text.data)) : NULL;
	return close ? keep_text((struct td_bytes){ open + 1, (size_t)(close - open - 1) }, clock) :
		       NULL;
}

// "Linux HOST RELEASE MACHINE"
static struct td_error *read_uname(struct td_flight *flight, struct td_bytes data)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY(keep_text(data, &text));
	if (text && !flight->release && sscanf(text, "%*s %*s %64ms", &flight->release) != 1)
		flight->release = NULL;
	return NULL;
}

static struct td_error *add_offset(struct td_dat_reader *reader, struct td_bytes data,
				   uint64_t unit_ns)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY(keep_text(data, &text));
	reader->correction.offset += (uint64_t)strtoll(text ?: "", NULL, 0) * unit_ns;
	return NULL;
}

// An offset follows, which trace-cmd report ignores too.
static struct td_error *read_scale(struct td_dat_reader *reader, struct td_bytes data)
{
	struct td_dat_cursor cursor = { data, reader->flight->is_big_endian };
	reader->correction.multiplier = td_dat_number(&cursor, 4);
	reader->correction.shift = td_dat_number(&cursor, 4);
	if (cursor.is_short || reader->correction.shift > TD_MAX_TIME_SHIFT)
		return td_dat_damaged("no clock has the rate that it gives for --tsc2nsec");
	return NULL;
}

struct td_error *td_dat_read_option(struct td_dat_reader *reader, uint64_t id, struct td_bytes data)
{
	switch (id) {
	case TD_DAT_CPUSTAT:
		td_write(&reader->stats, data.data, strnlen((const char *)data.data, data.size));
		td_write_char(&reader->stats, '\n');
		return NULL;
	case TD_DAT_LAST_BOOT:
		td_write(&reader->boots, data.data, strnlen((const char *)data.data, data.size));
		td_write_char(&reader->boots, '\0');
		return NULL;
	case TD_DAT_TRACECLOCK:
		return td_dat_read_clock(data, &reader->clock);
	case TD_DAT_UNAME:
		return read_uname(reader->flight, data);
	case TD_DAT_DATE:
		return add_offset(reader, data, 1000);
	case TD_DAT_OFFSET:
		return add_offset(reader, data, 1);
	case TD_DAT_TSC2NSEC:
		return read_scale(reader, data);
	case TD_DAT_TIME_SHIFT:
		reader->is_guest = true;
		return NULL;
	default:
		return NULL;
	}
}

static const char *after(const char *line, const char *prefix)
{
	return td_starts_with(line, prefix) ? line + strlen(prefix) : NULL;
}

static int compare_cpu(const void *id, const void *cpu)
{
	return TD_COMPARE(*(const uint64_t *)id, ((const struct td_flight_cpu *)cpu)->id);
}

static void apply_stats(struct td_flight *flight, char *stats)
{
	struct td_flight_instance *instance = flight->instances.items;
	struct td_flight_cpu *cpu = NULL;
	for (const char *line, *value; (line = strsep(&stats, "\n"));) {
		uint64_t number;
		if ((value = after(line, TD_DAT_STATS_OF))) {
			instance = td_dat_find_instance(flight, value);
		} else if ((value = after(line, "CPU: ")) && td_parse_u64(value, 10, &number)) {
			cpu = NULL;
			if (instance && instance->cpus.count)
				cpu = bsearch(&number, instance->cpus.items, instance->cpus.count,
					      sizeof(*cpu), compare_cpu);
		} else if ((value = after(line, "overrun: ")) && cpu) {
			td_parse_u64(value, 10, &cpu->overruns);
		}
	}
}

static struct td_error *apply_boots(struct td_dat_reader *reader)
{
	TD_TRY(td_writer_finish(&reader->boots));
	for (size_t at = 0; at < reader->boots.size;) {
		char *info = reader->boots.data + at;
		at += strlen(info) + 1;
		struct td_flight_instance *instance =
			td_dat_find_instance(reader->flight, strsep(&info, ":"));
		if (instance)
			TD_TRY(td_flight_note_boot(instance, info));
	}
	return NULL;
}

struct td_error *td_dat_apply_options(struct td_dat_reader *reader)
{
	TD_TRY(apply_boots(reader));
	TD_TRY(td_writer_finish(&reader->stats));
	apply_stats(reader->flight, reader->stats.data);
	struct td_flight_instance *top = reader->flight->instances.items;
	top->clock = top->clock ?: TD_TAKE(reader->clock);
	const struct td_time_correction *correction = &reader->correction;
	if (correction->multiplier || correction->offset)
		TD_TRY_ALLOC(reader->flight->time_correction,
			     td_format("%" PRIu64 " %" PRIu64 " %" PRId64 "\n",
				       correction->multiplier, correction->shift,
				       (int64_t)correction->offset));
	if (!reader->is_guest)
		return NULL;
	return td_warn(
		reader->warnings, "uncorrected-time",
		"the trace.dat is a guest's; its times stay on the guest's clock, while trace-cmd report moves them to the host's");
}
