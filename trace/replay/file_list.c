#include "trace/replay/file_list.h"

#include <ctype.h>

#include "base/text.h"
#include "trace/replay/places.h"
#include "trace/replay/source_text.h"

// Shorter lines, such as "} else {", are in any file.
#define LEAST_TELLING_BYTES 10

void td_file_list_free(struct td_file_list *list)
{
	if (list)
		td_vec_free(list);
	free(list);
}

TD_DEFINE_CLEANUP(struct td_file_list, td_file_list_free)

static int compare_files(const void *a, const void *b)
{
	const struct td_listed_file *x = a, *y = b;
	return strcmp(x->name, y->name) ?: strcmp(x->path, y->path);
}

struct td_error *td_file_list_get(struct td_trace *trace, struct td_file_list **ret)
{
	if (!trace->file_list) {
		TD_CLEANUP(td_file_list_freep) struct td_file_list *list = NULL;
		TD_TRY_ALLOC(list, calloc(1, sizeof(*list)));
		td_index_each (row, &trace->db, "SELECT id FROM files") {
			const char *path;
			TD_TRY(td_place_file(trace, td_index_u32(&row, 0), &path));
			if (path)
				TD_TRY(td_vec_push(
					list, (struct td_listed_file){ path, td_base_name(path) }));
		}
		td_vec_sort(list, compare_files);
		trace->file_list = TD_TAKE(list);
	}
	*ret = trace->file_list;
	return NULL;
}

struct td_file_list td_file_list_named(const struct td_file_list *list, const char *name)
{
	size_t low = 0, high = list->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (strcmp(list->items[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < list->count && strcmp(list->items[high].name, name) == 0)
		high++;
	return (struct td_file_list){ high > low ? list->items + low : NULL, high - low };
}

struct td_error *td_listed_file_sketch(struct td_trace *trace, struct td_listed_file *file)
{
	if (file->is_sketched)
		return NULL;
	const struct td_source_text *text;
	TD_TRY(td_source_text_get(trace, file->path, &text));
	for (size_t i = 0; text && i < text->lines.count; i++) {
		struct td_bytes line = text->lines.items[i];
		while (line.size && isspace(*line.data))
			line.data++, line.size--;
		// Files that have nothing to do with each other share their licence and includes.
		if (line.size < LEAST_TELLING_BYTES || strchr("/*#", *line.data))
			continue;
		uint64_t hash = td_map_hash(line.data, line.size);
		uint32_t *bin = &file->sketch[(hash >> 32) % TD_SKETCH_BINS];
		*bin = TD_MAX(*bin, (uint32_t)hash);
	}
	file->is_sketched = true;
	return NULL;
}

double td_listed_files_likeness(const struct td_listed_file *a, const struct td_listed_file *b)
{
	unsigned both = 0, either = 0;
	for (size_t i = 0; i < TD_SKETCH_BINS; i++) {
		both += a->sketch[i] && a->sketch[i] == b->sketch[i];
		either += a->sketch[i] || b->sketch[i];
	}
	return either ? (double)both / either : 0;
}
