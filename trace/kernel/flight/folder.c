#include "trace/kernel/flight/folder.h"

#include <inttypes.h>

#include "base/mask.h"
#include "base/text.h"
#include "trace/bundle/labels.h"

#define TOP TD_FLIGHT_FOLDER "/"

// A recording's names are not trusted. Each becomes one plain component, and no two the same.
static void write_component(struct td_writer *path, const char *name)
{
	for (const char *at = name; *at; at++) {
		unsigned char c = (unsigned char)*at;
		bool is_plain =
			c >= ' ' && c <= '~' && !strchr("/\\%", c) && (c != '.' || at > name);
		td_writef(path, is_plain ? "%c" : "%%%02X", c);
	}
	td_write_text(path, *name ? "/" : "%/");
}

// Adds nothing if `text` is NULL. `folder` ends with a slash.
static struct td_error *add_text(const struct td_pack_target *target, const char *folder,
				 const char *name, const char *text)
{
	if (!text)
		return NULL;
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s%s", folder, name));
	return td_pack_bytes(target, path, (struct td_bytes){ (uint8_t *)text, strlen(text) });
}

// Takes `text`, which is NULL if its allocation failed.
static struct td_error *add_made(const struct td_pack_target *target, const char *folder,
				 const char *name, char *text)
{
	struct td_error *err = text ? add_text(target, folder, name, text) : td_error_no_memory();
	free(text);
	return err;
}

static struct td_error *add_format(const struct td_pack_target *target,
				   const struct td_flight_format *format)
{
	TD_AUTO_WRITER struct td_writer folder = { 0 };
	td_write_text(&folder, TOP "events/");
	write_component(&folder, format->system);
	write_component(&folder, format->name);
	TD_TRY(td_writer_finish(&folder));
	return add_text(target, folder.data, "format", format->text);
}

static struct td_error *add_metadata(const struct td_pack_target *target,
				     const struct td_flight *flight, const struct td_crash *crash)
{
	const char *const texts[][2] = {
		{ "events/header_page", flight->header_page },
		{ "events/header_event", flight->header_event },
		{ "saved_cmdlines", flight->saved_cmdlines },
		{ "printk_formats", flight->printk_formats },
		// The rest are not in tracefs.
		{ "variables", flight->variables },
		{ "time_correction", flight->time_correction },
		{ "osrelease", flight->release },
		{ "panic", crash->panic },
	};
	for (size_t i = 0; i < TD_COUNT(texts); i++)
		TD_TRY(add_text(target, TOP, texts[i][0], texts[i][1]));
	if (crash->log)
		TD_TRY(add_made(target, TOP, "dmesg", td_masked_log(crash->log)));
	if (crash->cpu >= 0)
		TD_TRY(add_made(target, TOP, "crashing_cpu",
				td_format("%" PRId32 "\n", crash->cpu)));
	td_vec_each (format, &flight->formats)
		TD_TRY(add_format(target, format));
	return NULL;
}

static struct td_error *add_settings(const struct td_pack_target *target, const char *folder,
				     const struct td_flight_instance *instance)
{
	if (instance->tracer)
		TD_TRY(add_made(target, folder, "current_tracer",
				td_format("%s\n", instance->tracer)));
	if (instance->clock)
		TD_TRY(add_made(target, folder, "trace_clock",
				td_format("[%s]\n", instance->clock)));
	TD_TRY(add_text(target, folder, "last_boot_info", instance->last_boot));
	if (instance->page_size < 1024)
		return NULL;
	return add_made(target, folder, "buffer_subbuf_size_kb",
			td_format("%" PRIu32 "\n", instance->page_size / 1024));
}

static struct td_error *add_pages(const struct td_pack_target *target, const char *folder,
				  const struct td_flight_cpu *cpu, uint32_t page_size)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%strace_pipe_raw", folder));
	TD_AUTO_FREE uint8_t *page = NULL;
	TD_TRY_ALLOC(page, malloc(page_size));
	TD_TRY(target->begin(target->context, path, cpu->page_count * page_size));
	for (uint64_t number = 0; number < cpu->page_count; number++) {
		TD_TRY(cpu->read_page(cpu, number, page));
		TD_TRY(target->write(target->context, page, page_size));
	}
	return NULL;
}

static struct td_error *add_instance(const struct td_pack_target *target,
				     const struct td_flight_instance *instance, bool has_metadata)
{
	TD_AUTO_WRITER struct td_writer folder = { 0 };
	td_write_text(&folder, TOP);
	if (*instance->name) {
		td_write_text(&folder, "instances/");
		write_component(&folder, instance->name);
	}
	TD_TRY(td_writer_finish(&folder));
	if (has_metadata)
		TD_TRY(add_settings(target, folder.data, instance));
	td_vec_each (cpu, &instance->cpus) {
		TD_AUTO_FREE char *of_cpu = NULL;
		TD_TRY_ALLOC(of_cpu, td_format("%sper_cpu/cpu%" PRIu32 "/", folder.data, cpu->id));
		TD_TRY(add_pages(target, of_cpu, cpu, instance->page_size));
		// As tracefs has it once trace_pipe_raw is read to its end.
		if (has_metadata)
			TD_TRY(add_made(
				target, of_cpu, "stats",
				td_format("entries: 0\noverrun: %" PRIu64 "\n", cpu->overruns)));
	}
	return NULL;
}

static struct td_error *add_contents(const struct td_pack_target *target, const void *context)
{
	const struct td_folder_contents *contents = context;
	const struct td_flight *flight = contents->flight;
	if (contents->has_metadata) {
		TD_TRY(add_metadata(target, flight, contents->crash));
		TD_TRY(add_text(target, TOP, TD_LABELS_FILE, contents->labels));
	}
	if (contents->has_symbols)
		TD_TRY(add_text(target, TOP, "kallsyms", flight->kallsyms));
	td_vec_each (instance, &flight->instances)
		TD_TRY(add_instance(target, instance, contents->has_metadata));
	return NULL;
}

struct td_error *td_flight_pack(const struct td_folder_contents *contents,
				enum td_archive_format format, struct td_writer *out)
{
	return td_pack(format, add_contents, contents, out);
}
