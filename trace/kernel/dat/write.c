// Writes version 6. All but the pages is built in memory first, because it holds their offsets.
// Then the output is one stream.
#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/dat/format.h"

struct head {
	const struct td_flight *flight;
	struct td_writer out;
	// Version 6 has one of each for all instances. A page may be padded: it holds its length.
	uint32_t page_size, cpu_count;
	TD_VEC(size_t) links; // for each instance but the top one, where its table's offset goes
};

static void head_deinit(struct head *head)
{
	td_writer_deinit(&head->out);
	td_vec_free(&head->links);
}

static void set_number(struct head *head, size_t at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size && !head->out.error; i++, value >>= 8)
		head->out.data[at + (head->flight->is_big_endian ? size - 1 - i : i)] = (char)value;
}

// Returns where it is, for a number that is known only later.
static size_t put_number(struct head *head, uint64_t value, size_t size)
{
	size_t at = head->out.size;
	td_write(&head->out, &value, size);
	set_number(head, at, value, size);
	return at;
}

static void put_string(struct head *head, const char *text)
{
	td_write(&head->out, text, strlen(text) + 1);
}

static void put_text(struct head *head, const char *text, size_t count_size)
{
	put_number(head, strlen(text ?: ""), count_size);
	td_write_text(&head->out, text ?: "");
}

// Sets the number at `at` to the count of the bytes that follow it.
static void end_counted(struct head *head, size_t at, size_t count_size)
{
	set_number(head, at, head->out.size - at - count_size, count_size);
}

static int compare_systems(const void *a, const void *b)
{
	const struct td_flight_format *left = a, *right = b;
	return TD_COMPARE(!td_text_equal(left->system, "ftrace"), !td_text_equal(right->system, "ftrace")) ?:
		       strcmp(left->system, right->system) ?:
							     strcmp(left->name, right->name);
}

// Returns the first format of the next system.
static const struct td_flight_format *put_system(struct head *head, const char *system,
						 const struct td_flight_format *format,
						 const struct td_flight_format *end)
{
	size_t count_at = put_number(head, 0, 4), count = 0;
	for (; format < end && td_text_equal(format->system, system); format++, count++)
		put_text(head, format->text, 8);
	set_number(head, count_at, count, 4);
	return format;
}

static struct td_error *put_formats(struct head *head)
{
	TD_AUTO_VEC TD_VEC(struct td_flight_format) sorted = { 0 };
	TD_TRY(td_vec_reserve(&sorted, head->flight->formats.count + 1));
	td_vec_each (format, &head->flight->formats)
		sorted.items[sorted.count++] = *format;
	td_vec_sort(&sorted, compare_systems);

	const struct td_flight_format *end = sorted.items + sorted.count;
	const struct td_flight_format *next = put_system(head, "ftrace", sorted.items, end);
	size_t count_at = put_number(head, 0, 4), count = 0;
	for (; next < end; count++) {
		put_string(head, next->system);
		next = put_system(head, next->system, next, end);
	}
	set_number(head, count_at, count, 4);
	return NULL;
}

static struct td_error *put_metadata(struct head *head)
{
	const struct td_flight *flight = head->flight;
	put_string(head, TD_DAT_MAGIC "6");
	put_number(head, flight->is_big_endian, 1);
	put_number(head, flight->long_size, 1);
	put_number(head, head->page_size, 4);
	put_string(head, "header_page");
	put_text(head, flight->header_page, 8);
	put_string(head, "header_event");
	put_text(head, flight->header_event, 8);
	TD_TRY(put_formats(head));
	put_text(head, flight->kallsyms, 4);
	put_text(head, flight->printk_formats, 4);
	put_text(head, flight->saved_cmdlines, 8);
	put_number(head, head->cpu_count, 4);
	return NULL;
}

#define put_text_option(head, id, ...)                \
	do {                                          \
		put_number(head, id, 2);              \
		size_t at_ = put_number(head, 0, 4);  \
		td_writef(&(head)->out, __VA_ARGS__); \
		td_write_char(&(head)->out, '\0');    \
		end_counted(head, at_, 4);            \
	} while (0)

static struct td_error *put_instance_options(struct head *head,
					     const struct td_flight_instance *instance)
{
	if (instance != head->flight->instances.items) {
		put_number(head, TD_DAT_BUFFER, 2);
		size_t size_at = put_number(head, 0, 4);
		TD_TRY(td_vec_push(&head->links, put_number(head, 0, 8)));
		put_string(head, instance->name);
		end_counted(head, size_at, 4);
		put_text_option(head, TD_DAT_CPUSTAT, "\n" TD_DAT_STATS_OF "%s\n\n",
				instance->name);
	}
	if (instance->last_boot)
		put_text_option(head, TD_DAT_LAST_BOOT, "%s:%s", instance->name,
				instance->last_boot);
	td_vec_each (cpu, &instance->cpus)
		put_text_option(head, TD_DAT_CPUSTAT, "CPU: %" PRIu32 "\noverrun: %" PRIu64 "\n",
				cpu->id, cpu->overruns);
	return NULL;
}

static struct td_error *put_time_options(struct head *head)
{
	struct td_time_correction correction;
	TD_TRY(td_flight_time_correction(head->flight, &correction));
	if (correction.offset)
		put_text_option(head, TD_DAT_OFFSET, "%" PRId64, (int64_t)correction.offset);
	if (!correction.multiplier)
		return NULL;
	put_number(head, TD_DAT_TSC2NSEC, 2);
	size_t size_at = put_number(head, 0, 4);
	put_number(head, correction.multiplier, 4);
	put_number(head, correction.shift, 4);
	put_number(head, 0, 8);
	end_counted(head, size_at, 4);
	return NULL;
}

static struct td_error *put_options(struct head *head)
{
	const struct td_flight *flight = head->flight;
	put_string(head, TD_DAT_OPTIONS);
	put_text_option(head, TD_DAT_TRACECLOCK, "[%s]", flight->instances.items->clock ?: "local");
	TD_TRY(put_time_options(head));
	if (flight->release)
		put_text_option(head, TD_DAT_UNAME, "Linux unknown %s unknown", flight->release);
	td_vec_each (instance, &flight->instances)
		TD_TRY(put_instance_options(head, instance));
	put_number(head, TD_DAT_DONE, 2);
	return NULL;
}

// Returns where its rows begin. They are empty.
static size_t put_table(struct head *head, const struct td_flight_instance *instance)
{
	put_string(head, TD_DAT_FLYRECORD);
	size_t rows_at = head->out.size;
	for (uint32_t i = 0; i < 2 * head->cpu_count; i++)
		put_number(head, 0, 8);
	size_t size_at = put_number(head, 0, 8);
	td_writef(&head->out, "[%s]", instance->clock ?: "local");
	end_counted(head, size_at, 8);
	return rows_at;
}

static struct td_error *put_tables(struct head *head)
{
	const struct td_flight *flight = head->flight;
	TD_AUTO_VEC TD_VEC(size_t) rows = { 0 };
	for (size_t i = 0; i < flight->instances.count; i++) {
		if (i)
			set_number(head, head->links.items[i - 1], head->out.size, 8);
		TD_TRY(td_vec_push(&rows, put_table(head, &flight->instances.items[i])));
	}
	// Readers map the pages.
	while (head->out.size % head->page_size && !head->out.error)
		td_write_char(&head->out, '\0');

	uint64_t offset = head->out.size;
	for (size_t i = 0; i < flight->instances.count; i++) {
		td_vec_each (cpu, &flight->instances.items[i].cpus) {
			size_t row_at = rows.items[i] + (size_t)16 * cpu->id;
			set_number(head, row_at, offset, 8);
			set_number(head, row_at + 8, cpu->page_count * head->page_size, 8);
			offset += cpu->page_count * head->page_size;
		}
	}
	return NULL;
}

static struct td_error *measure(struct head *head)
{
	td_vec_each (instance, &head->flight->instances) {
		head->page_size = TD_MAX(head->page_size, instance->page_size);
		td_vec_each (cpu, &instance->cpus) {
			if (cpu->id >= TD_DAT_MAX_CPUS)
				return td_error_new(TD_CONFLICT,
						    "a trace.dat cannot hold CPU %" PRIu32
						    "; ask for format=tar",
						    cpu->id);
			head->cpu_count = TD_MAX(head->cpu_count, cpu->id + 1);
		}
	}
	if (!head->page_size)
		return td_error_new(TD_CONFLICT,
				    "the trace has no ring buffers to put in a trace.dat");
	return NULL;
}

static struct td_error *write_pages(const struct td_flight_instance *instance, uint32_t page_size,
				    struct td_writer *out)
{
	TD_AUTO_FREE uint8_t *page = NULL;
	TD_TRY_ALLOC(page, calloc(1, page_size));
	td_vec_each (cpu, &instance->cpus) {
		for (uint64_t number = 0; number < cpu->page_count && !out->error; number++) {
			TD_TRY(cpu->read_page(cpu, number, page));
			td_write(out, page, page_size);
		}
	}
	return NULL;
}

struct td_error *td_dat_write(const struct td_flight *flight, struct td_writer *out)
{
	TD_CLEANUP(head_deinit) struct head head = { flight };
	TD_TRY(measure(&head));
	TD_TRY(put_metadata(&head));
	TD_TRY(put_options(&head));
	TD_TRY(put_tables(&head));
	TD_TRY(td_writer_finish(&head.out));
	td_write(out, head.out.data, head.out.size);
	td_vec_each (instance, &flight->instances)
		TD_TRY(write_pages(instance, head.page_size, out));
	return NULL;
}
