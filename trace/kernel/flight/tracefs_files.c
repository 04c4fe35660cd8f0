// Which of an upload's files belong to tracefs.
#include <fnmatch.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/bundle/document.h"
#include "trace/kernel/flight/tracefs.h"

#define BUFFER "per_cpu/cpu[0-9]*/trace_pipe_raw"
#define MAX_FORMAT_BYTES (1 << 20)

static bool matches(const char *pattern, const char *path)
{
	return fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

// Where the last `count` components of a path begin, within its first `length` bytes.
static size_t tail_at(const char *path, size_t length, unsigned count)
{
	while (length-- > 0)
		if (path[length] == '/' && !--count)
			return length + 1;
	return 0;
}

bool td_tracefs_is_buffer(const char *path)
{
	return matches(BUFFER, path + tail_at(path, strlen(path), 3));
}

const char *td_tracefs_in_instance(const char *path)
{
	const char *slash = td_starts_with(path, TD_TRACEFS_INSTANCES) ?
				    strchr(path + strlen(TD_TRACEFS_INSTANCES), '/') :
				    NULL;
	return slash ? slash + 1 : path;
}

static bool is_format(const char *path)
{
	return matches("events/*/*/format", path);
}

bool td_tracefs_wants(const char *path)
{
	static const char *const of_instances[] = {
		BUFFER,	       "per_cpu/cpu[0-9]*/stats", "current_tracer",
		"trace_clock", "buffer_subbuf_size_kb",	  "last_boot_info",
	};
	static const char *const of_top[] = {
		"events/header_page", "events/header_event",
		"saved_cmdlines",     "printk_formats",
		"kallsyms",	      "variables",
		"osrelease",	      "panic",
		"crashing_cpu",	      "dmesg",
		"time_correction",
	};
	for (size_t i = 0; i < TD_COUNT(of_instances); i++)
		if (matches(of_instances[i], td_tracefs_in_instance(path)))
			return true;
	for (size_t i = 0; i < TD_COUNT(of_top); i++)
		if (strcmp(of_top[i], path) == 0)
			return true;
	return is_format(path);
}

size_t td_tracefs_top_length(const char *path)
{
	size_t length = tail_at(path, strlen(path), 3);
	size_t outer = length ? tail_at(path, length - 1, 2) : 0;
	return td_tracefs_in_instance(path + outer) == path + length ? outer : length;
}

static struct td_error *pack_format(const struct td_entry *entry, const char *path,
				    struct td_spool *spool)
{
	if (entry->size > MAX_FORMAT_BYTES)
		return td_error_new(TD_INVALID, "%s is larger than %s, so it is no event's format",
				    entry->path, td_format_size(MAX_FORMAT_BYTES).text);
	struct td_files files = td_files_in_folder(&spool->folder_fd);
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(&files, entry->key, &text));
	TD_AUTO_WRITER struct td_writer utf8 = { 0 };
	TD_TRY(td_document_decode(text, &utf8));
	const char *system = strchr(path, '/') + 1, *name = strchr(system, '/') + 1;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_writef(&out, "%.*s%c%.*s%c%s", (int)strcspn(system, "/"), system, 0,
		  (int)strcspn(name, "/"), name, 0, utf8.data);
	TD_TRY(td_writer_finish(&out));
	return td_spool_write(spool, (struct td_bytes){ (uint8_t *)out.data, out.size + 1 });
}

struct td_error *td_tracefs_gather(const struct td_listing *upload, const char *buffer,
				   struct td_spool *spool, struct td_listing *ret)
{
	size_t top = td_tracefs_top_length(buffer);
	TD_TRY(td_spool_begin(spool, 0));
	td_vec_each (entry, &upload->entries) {
		if (strncmp(entry->path, buffer, top) != 0 || !td_tracefs_wants(entry->path + top))
			continue;
		const char *path = entry->path + top;
		TD_TRY(is_format(path) ? pack_format(entry, path, spool) :
					 td_listing_add(ret, path, entry->key, entry->size));
	}
	struct td_spooled formats;
	TD_TRY(td_spool_end(spool, &formats));
	TD_TRY(td_listing_add(ret, TD_TRACEFS_FORMATS, formats.digest.hex, formats.size));
	td_listing_sort(ret);
	return NULL;
}
