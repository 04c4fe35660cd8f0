#include "trace/replay/source_text.h"

#include "base/text.h"
#include "trace/replay/trace.h"

#define BOM "\xef\xbb\xbf"

struct kept_file {
	const struct td_source_file *source;
	struct td_bytes bytes;
	struct td_source_text text;
	bool is_read;
};

struct td_source_texts {
	TD_VEC(struct kept_file) files; // by path
};

static int compare_files(const void *a, const void *b)
{
	const struct kept_file *x = a, *y = b;
	return strcmp(x->source->path, y->source->path);
}

void td_source_texts_free(struct td_source_texts *texts)
{
	if (!texts)
		return;
	td_vec_each (file, &texts->files) {
		td_vec_free(&file->text.lines);
		td_file_unmap(&file->bytes);
	}
	td_vec_free(&texts->files);
	free(texts);
}

TD_DEFINE_CLEANUP(struct td_source_texts, td_source_texts_free)

static struct td_error *list_files(struct td_trace *trace)
{
	TD_CLEANUP(td_source_texts_freep) struct td_source_texts *texts = NULL;
	TD_TRY_ALLOC(texts, calloc(1, sizeof(*texts)));
	td_vec_each (source, &trace->bundle.attachments.sources)
		TD_TRY(td_vec_push(&texts->files, (struct kept_file){ source }));
	td_vec_sort(&texts->files, compare_files);
	trace->texts = TD_TAKE(texts);
	return NULL;
}

// GCC and Clang end a line at a CR that stands alone. These languages' tools do not.
static bool ends_lines_at_cr(const char *path)
{
	return !td_ends_with(path, ".rs") && !td_ends_with(path, ".go") &&
	       !td_ends_with(path, ".s");
}

struct td_error *td_source_text_cut(const char *path, struct td_bytes bytes,
				    struct td_source_text *text)
{
	bool ends_at_cr = ends_lines_at_cr(path);
	bool has_bom = bytes.size >= strlen(BOM) && memcmp(bytes.data, BOM, strlen(BOM)) == 0;
	size_t start = has_bom ? strlen(BOM) : 0;
	for (size_t at = start; at < bytes.size; at++) {
		bool is_cr = bytes.data[at] == '\r';
		bool is_crlf = is_cr && at + 1 < bytes.size && bytes.data[at + 1] == '\n';
		if (bytes.data[at] != '\n' && !is_crlf && !(is_cr && ends_at_cr))
			continue;
		TD_TRY(td_vec_push(&text->lines,
				   (struct td_bytes){ bytes.data + start, at - start }));
		at += is_crlf;
		start = at + 1;
	}
	if (start == bytes.size)
		return NULL;
	return td_vec_push(&text->lines,
			   (struct td_bytes){ bytes.data + start, bytes.size - start });
}

static struct td_error *read_file(struct td_trace *trace, struct kept_file *file)
{
	const struct td_source_file *source = file->source;
	if (!file->bytes.data)
		TD_TRY(td_files_map(&trace->source.files, source->file, &file->bytes));
	file->text.lines.count = 0;
	file->text.staleness = source->staleness;
	TD_TRY(td_source_text_cut(source->path, file->bytes, &file->text));
	file->is_read = true;
	return NULL;
}

struct td_error *td_source_text_get(struct td_trace *trace, const char *file,
				    const struct td_source_text **ret)
{
	*ret = NULL;
	if (!file)
		return NULL;
	if (!trace->texts)
		TD_TRY(list_files(trace));
	if (!trace->texts->files.count)
		return NULL;
	struct kept_file key = { &(struct td_source_file){ .path = (char *)file } };
	struct kept_file *kept = bsearch(&key, trace->texts->files.items, trace->texts->files.count,
					 sizeof(key), compare_files);
	if (kept && !kept->is_read)
		TD_TRY(read_file(trace, kept));
	*ret = kept ? &kept->text : NULL;
	return NULL;
}

struct td_error *td_source_text_find(const struct td_trace *trace, const char *tail,
				     const char **ret)
{
	if (!trace->bundle.attachments.sources.count)
		return td_error_new(
			TD_NOT_FOUND,
			"the trace has no source files; tracedepot record keeps those of a program with debug information, from below --source-root");
	tail += td_starts_with(tail, "./") ? 2 : 0;
	const char *matches[2] = { 0 };
	size_t count = 0;
	td_vec_each (source, &trace->bundle.attachments.sources) {
		if (strcmp(source->path, tail) == 0) {
			*ret = source->path;
			return NULL;
		}
		if (td_ends_with_part(source->path, tail, '/') && count++ < TD_COUNT(matches))
			matches[count - 1] = source->path;
	}
	if (!count)
		return td_error_new(
			TD_NOT_FOUND,
			"no source file that ends in \"%.200s\" was kept; /source without file lists them",
			tail);
	if (count > 1)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"%zu source files end in \"%.200s\", such as %.300s and %.300s; give more of the path",
			count, tail, matches[0], matches[1]);
	*ret = matches[0];
	return NULL;
}
