#include "trace/replay/cut.h"

#include "trace/bundle/layout.h"

struct contents {
	const struct td_layout *layout;
	const struct td_cuts *cuts;
	struct td_packets *packets;
};

// NULL for a file that is saved whole.
static const struct td_cut *find_cut(const struct contents *contents, const char *key)
{
	td_vec_each (cut, contents->cuts) {
		if (cut->key == key)
			return cut;
	}
	return NULL;
}

static struct td_error *discard(void *context, const void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return NULL;
}

// The repository checks a whole file as it opens it, but a frame is checked as it is unpacked.
static struct td_error *check_file(const struct contents *contents, const char *key)
{
	const struct td_cut *cut = find_cut(contents, key);
	if (cut)
		return td_packets_drain(contents->packets, cut->track, cut->offset, cut->size,
					discard, NULL);
	TD_AUTO_CLOSE int fd = -1;
	return td_files_open_stored(&contents->packets->source->files, key, &fd, NULL,
				    &(struct td_digest){ 0 });
}

static struct td_error *save_whole_or_range(const struct td_pack_target *target,
					    const struct contents *contents,
					    const struct td_layout_file *file)
{
	if (!file->key)
		return td_pack_bytes(target, file->path, file->bytes);
	const struct td_cut *cut = find_cut(contents, file->key);
	if (!cut)
		return td_save_file(target, file->path, &contents->packets->source->files,
				    file->key);
	TD_TRY(target->begin(target->context, file->path, cut->size));
	return td_packets_drain(contents->packets, cut->track, cut->offset, cut->size,
				target->write, target->context);
}

static struct td_error *save_cut_contents(const struct td_pack_target *target, const void *context)
{
	const struct contents *contents = context;
	const struct td_writer *description = &contents->layout->description;
	TD_TRY(td_pack_bytes(target, "trace.json",
			     (struct td_bytes){ (uint8_t *)description->data, description->size }));
	td_vec_each (file, &contents->layout->files)
		TD_TRY(td_error_wrap(save_whole_or_range(target, contents, file), "cannot save %s",
				     file->path));
	return NULL;
}

struct td_error *td_save_cut_archive(const struct td_bundle *bundle, const struct td_cuts *cuts,
				     struct td_packets *packets, enum td_archive_format format,
				     struct td_writer *out)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	TD_TRY(td_layout_init(&layout, bundle, &packets->source->files, false));
	const struct contents contents = { &layout, cuts, packets };
	td_vec_each (file, &layout.files) {
		if (file->key)
			TD_TRY(check_file(&contents, file->key));
	}
	return td_pack(format, save_cut_contents, &contents, out);
}
