#include "trace/kernel/flight/tracefs.h"

#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/kernel/flight/crash.h"
#include "trace/kernel/flight/page.h"
#include "trace/kernel/flight/plain_text.h"

#define MAX_BUFFERS 16384
#define PAGES_TO_TELL_BYTE_ORDER 16

// One of the buffers' files is open at a time, however many there are.
struct folder {
	const struct td_listing *listing;
	const struct td_files *files;
	uint32_t page_size;
	const struct td_entry *open_entry;
	int fd;
	size_t buffer_count;
	struct buffer {
		struct folder *folder;
		const struct td_entry *entry;
		uint32_t page_size;
	} buffers[];
};

static void folder_free(void *resource)
{
	struct folder *folder = resource;
	td_closep(&folder->fd);
	free(folder);
}

static struct td_error *read_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	const struct buffer *buffer = cpu->context;
	struct folder *folder = buffer->folder;
	if (folder->open_entry != buffer->entry) {
		td_closep(&folder->fd);
		TD_TRY(folder->files->open(folder->files->context, buffer->entry->key,
					   &folder->fd));
		folder->open_entry = buffer->entry;
	}
	ssize_t size =
		pread(folder->fd, page, buffer->page_size, (off_t)(number * buffer->page_size));
	if (size < 0)
		return td_error_os("cannot read %s", buffer->entry->path);
	memset(page + size, 0, buffer->page_size - (size_t)size);
	return NULL;
}

// Leaves *ret alone if there is no such file.
static struct td_error *map_text(const struct folder *folder, const char *path,
				 struct td_bytes *ret)
{
	struct td_match match;
	TD_TRY(td_listing_match(folder->listing, "", path, &match));
	if (!match.entry || match.quality != TD_EXACT)
		return NULL;
	if (match.entry->size > TD_TRACEFS_MAX_TEXT_BYTES)
		return td_error_new(TD_TOO_LARGE,
				    "%s is larger than %s, the limit for tracefs text", path,
				    td_format_size(TD_TRACEFS_MAX_TEXT_BYTES).text);
	return td_files_map(folder->files, match.entry->key, ret);
}

// Reads the file `name` in the folder that the first `length` bytes of `path` name. Leaves *ret
// alone if it is absent or empty.
static struct td_error *read_beside(const struct folder *folder, const char *path, size_t length,
				    const char *name, char **ret)
{
	TD_AUTO_FREE char *full = NULL;
	TD_TRY_ALLOC(full, td_format("%.*s%s", (int)length, path, name));
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(map_text(folder, full, &text));
	return text.size ? td_plain_text(text, TD_TRIM_LINES, ret) : NULL;
}

static char *first_word(char *text)
{
	if (text)
		text[strcspn(text, " \n")] = 0;
	return text;
}

// The number after `label`, or 0. `text` may be NULL.
static uint64_t number_after(const char *text, const char *label)
{
	const char *at = text ? strstr(text, label) : NULL;
	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static struct td_error *read_texts(const struct folder *folder, struct td_flight *flight)
{
	const struct {
		const char *path;
		char **text;
	} texts[] = {
		{ "events/header_page", &flight->header_page },
		{ "events/header_event", &flight->header_event },
		{ "saved_cmdlines", &flight->saved_cmdlines },
		{ "printk_formats", &flight->printk_formats },
		{ "kallsyms", &flight->kallsyms },
		{ "variables", &flight->variables },
		{ "time_correction", &flight->time_correction },
		{ "osrelease", &flight->release },
	};
	for (size_t i = 0; i < TD_COUNT(texts); i++)
		TD_TRY(read_beside(folder, "", 0, texts[i].path, texts[i].text));
	first_word(flight->release);
	return td_flight_time_correction(flight, &(struct td_time_correction){ 0 });
}

static struct td_error *read_formats(const struct folder *folder, struct td_flight *flight)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes pack = { 0 };
	TD_TRY(map_text(folder, TD_TRACEFS_FORMATS, &pack));
	for (size_t at = 0; at < pack.size;) {
		TD_TRY(td_vec_resize(&flight->formats, flight->formats.count + 1));
		struct td_flight_format *format = td_vec_last(&flight->formats);
		char **parts[] = { &format->system, &format->name, &format->text };
		for (size_t i = 0; i < TD_COUNT(parts); i++) {
			const char *part = (const char *)pack.data + at;
			struct td_bytes text = { (const uint8_t *)part, strlen(part) };
			if (parts[i] == &format->text)
				TD_TRY(td_plain_text(text, TD_TRIM_LINES, parts[i]));
			else
				TD_TRY_ALLOC(*parts[i], strdup(part));
			at += text.size + 1;
		}
	}
	return NULL;
}

static bool is_page_size(uint64_t size)
{
	return size >= TD_MIN_PAGE_BYTES && size <= TD_MAX_PAGE_BYTES &&
	       __builtin_popcountll(size) == 1;
}

// Without a header_page, pages are taken to be those of x86-64.
static struct td_error *read_page_layout(struct folder *folder, struct td_flight *flight)
{
	uint64_t long_size = 8, page_size = 4096;
	if (flight->header_page) {
		const char *data = strstr(flight->header_page, " data;");
		long_size = number_after(strstr(flight->header_page, " commit;"), "size:");
		page_size = number_after(data, "offset:") + number_after(data, "size:");
	}
	if ((long_size != 4 && long_size != 8) || !is_page_size(page_size))
		return td_error_new(
			TD_INVALID,
			"events/header_page does not describe a ring buffer's page; copy it from tracefs again");
	flight->long_size = (uint8_t)long_size;
	folder->page_size = (uint32_t)page_size;
	return NULL;
}

// `path` begins with the instance's folder, of `length` bytes.
static struct td_error *read_settings(const struct folder *folder, const char *path, size_t length,
				      struct td_flight_instance *instance)
{
	TD_TRY(read_beside(folder, path, length, "current_tracer", &instance->tracer));
	first_word(instance->tracer);

	TD_AUTO_FREE char *boot = NULL, *clocks = NULL, *kib = NULL;
	TD_TRY(read_beside(folder, path, length, "last_boot_info", &boot));
	TD_TRY(td_flight_note_boot(instance, boot));

	TD_TRY(read_beside(folder, path, length, "trace_clock", &clocks));
	const char *bracket = clocks ? strchr(clocks, '[') : NULL;
	const char *clock = bracket ? bracket + 1 : clocks;
	if (clock)
		TD_TRY_ALLOC(instance->clock, strndup(clock, strcspn(clock, "] \n")));

	TD_TRY(read_beside(folder, path, length, "buffer_subbuf_size_kb", &kib));
	uint64_t page_size = kib ? number_after(kib, "") * 1024 : folder->page_size;
	if (!is_page_size(page_size))
		return td_error_new(TD_INVALID,
				    "%.*sbuffer_subbuf_size_kb is not a power of two up to %d",
				    (int)length, path, TD_MAX_PAGE_BYTES / 1024);
	instance->page_size = (uint32_t)page_size;
	return NULL;
}

// Finds or adds the instance that a file is in.
static struct td_error *instance_of(const struct folder *folder, const char *path,
				    struct td_flight *flight, struct td_flight_instance **ret)
{
	size_t length = (size_t)(td_tracefs_in_instance(path) - path);
	size_t skipped = strlen(TD_TRACEFS_INSTANCES);
	TD_AUTO_FREE char *name = NULL;
	TD_TRY_ALLOC(name, length ? strndup(path + skipped, length - skipped - 1) : strdup(""));
	td_vec_each (instance, &flight->instances) {
		*ret = instance;
		if (strcmp(instance->name, name) == 0)
			return NULL;
	}
	TD_TRY(td_vec_resize(&flight->instances, flight->instances.count + 1));
	*ret = td_vec_last(&flight->instances);
	(*ret)->name = TD_TAKE(name);
	return read_settings(folder, path, length, *ret);
}

static struct td_error *add_buffer(struct folder *folder, const struct td_entry *entry,
				   struct td_warnings *warnings, struct td_flight *flight)
{
	struct td_flight_instance *instance;
	TD_TRY(instance_of(folder, entry->path, flight, &instance));
	uint64_t id = number_after(td_tracefs_in_instance(entry->path), "per_cpu/cpu");
	bool is_taken = id >= MAX_BUFFERS;
	td_vec_each (cpu, &instance->cpus)
		is_taken |= cpu->id == id;
	if (is_taken)
		return td_error_new(TD_INVALID,
				    "%s repeats a CPU, or names one past %d; send each buffer once",
				    entry->path, MAX_BUFFERS - 1);
	if (entry->size % instance->page_size)
		TD_TRY(td_warn(warnings, "cut-buffer",
			       "%s ends in the middle of a page, whose events are left out",
			       entry->path));

	TD_AUTO_FREE char *stats = NULL;
	TD_TRY(read_beside(folder, entry->path, td_path_folder_length(entry->path), "stats",
			   &stats));
	struct buffer *buffer = &folder->buffers[folder->buffer_count++];
	*buffer = (struct buffer){ folder, entry, instance->page_size };
	return td_vec_push(&instance->cpus,
			   (struct td_flight_cpu){ .id = (uint32_t)id,
						   .overruns = number_after(stats, "\noverrun:"),
						   .page_count = entry->size / instance->page_size,
						   .read_page = read_page,
						   .context = buffer });
}

// Of the first pages of the buffers: those that begin with an event in each byte order, and those
// that are damaged in either.
struct votes {
	uint64_t little, big, damaged;
};

static struct td_error *count_votes(const struct td_flight_cpu *cpu, uint32_t page_size,
				    unsigned long_size, struct votes *votes)
{
	TD_AUTO_FREE uint8_t *data = NULL;
	TD_TRY_ALLOC(data, malloc(page_size));
	for (uint64_t i = 0; i < TD_MIN(cpu->page_count, PAGES_TO_TELL_BYTE_ORDER); i++) {
		TD_TRY(read_page(cpu, i, data));
		struct td_bytes page = { data, page_size }, record;
		struct td_page_reader little = td_page_open(page, long_size, false);
		struct td_page_reader big = td_page_open(page, long_size, true);
		votes->little += td_page_next(&little, &record);
		votes->big += td_page_next(&big, &record);
		votes->damaged += little.is_damaged && big.is_damaged;
	}
	return NULL;
}

// No file of tracefs tells it, but a page's length makes sense in only one.
static struct td_error *find_byte_order(struct td_flight *flight)
{
	struct votes votes = { 0 };
	td_vec_each (instance, &flight->instances)
		td_vec_each (cpu, &instance->cpus)
			TD_TRY(count_votes(cpu, instance->page_size, flight->long_size, &votes));
	if (votes.damaged && !votes.little && !votes.big)
		return td_error_new(
			TD_INVALID,
			"the trace_pipe_raw files do not hold ring-buffer pages; copy them from tracefs as binary files, with events/header_page");
	flight->is_big_endian = votes.big > votes.little;
	return NULL;
}

static struct td_error *open_folder(const struct td_listing *listing, const struct td_files *files,
				    struct td_flight *flight, struct folder **ret)
{
	size_t count = 0;
	td_vec_each (entry, &listing->entries)
		count += td_tracefs_is_buffer(entry->path);
	if (count > MAX_BUFFERS)
		return td_error_new(
			TD_TOO_LARGE,
			"there are %zu buffers, and the limit is %d; send fewer instances", count,
			MAX_BUFFERS);
	TD_TRY(td_vec_reserve(&flight->resources, 1));
	TD_TRY_ALLOC(*ret, malloc(sizeof(struct folder) + count * sizeof(struct buffer)));
	**ret = (struct folder){ listing, files, .fd = -1 };
	flight->resources.items[flight->resources.count++] =
		(struct td_flight_resource){ folder_free, *ret };
	return NULL;
}

struct td_error *td_tracefs_read(const struct td_listing *listing, const struct td_files *files,
				 struct td_warnings *warnings, struct td_flight *flight)
{
	struct folder *folder = NULL;
	TD_TRY(open_folder(listing, files, flight, &folder));
	TD_TRY(read_texts(folder, flight));
	TD_TRY(read_formats(folder, flight));
	TD_TRY(read_page_layout(folder, flight));
	struct td_flight_instance *top;
	TD_TRY(instance_of(folder, "", flight, &top));
	td_vec_each (entry, &listing->entries)
		if (td_tracefs_is_buffer(entry->path))
			TD_TRY(add_buffer(folder, entry, warnings, flight));
	td_flight_sort(flight);
	return find_byte_order(flight);
}

struct td_error *td_tracefs_read_crash(const struct td_listing *listing,
				       const struct td_files *files, struct td_crash *crash)
{
	const struct folder folder = { listing, files };
	TD_AUTO_FREE char *cpu = NULL;
	TD_TRY(read_beside(&folder, "", 0, "crashing_cpu", &cpu));
	uint64_t id;
	if (cpu && td_parse_u64(first_word(cpu), 10, &id) && id < MAX_BUFFERS)
		crash->cpu = (int32_t)id;
	TD_AUTO_FREE char *panic = NULL;
	TD_TRY(read_beside(&folder, "", 0, "panic", &panic));
	if (panic)
		TD_TRY_ALLOC(crash->panic, td_trimmed(panic));
	TD_CLEANUP(td_file_unmap) struct td_bytes log = { 0 };
	TD_TRY(map_text(&folder, "dmesg", &log));
	return log.size ? td_plain_text(log, TD_KEEP_BLANKS, &crash->log) : NULL;
}
