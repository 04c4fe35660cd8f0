#include "trace/replay/cut.h"

#include "trace/bundle/layout.h"

struct contents {
	const struct td_layout *layout;
	const struct td_cuts *cuts;
	const struct td_files *files;
};

static struct td_error *save_range(const struct td_pack_target *target, const char *path,
				   const struct td_files *files, const struct td_cut *cut)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes all = { 0 };
	TD_TRY(td_files_map(files, cut->key, &all));
	if (cut->offset + cut->size > all.size)
		return td_error_new(TD_INTERNAL, "it is shorter than when it was indexed");
	return td_pack_bytes(target, path, (struct td_bytes){ all.data + cut->offset, cut->size });
}

static struct td_error *save_whole_or_range(const struct td_pack_target *target,
					    const struct contents *contents,
					    const struct td_layout_file *file)
{
	if (!file->key)
		return td_pack_bytes(target, file->path, file->bytes);
	td_vec_each (cut, contents->cuts) {
		if (cut->key == file->key)
			return save_range(target, file->path, contents->files, cut);
	}
	return td_save_file(target, file->path, contents->files, file->key);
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
				     const struct td_files *files, enum td_archive_format format,
				     struct td_writer *out)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	TD_TRY(td_layout_init(&layout, bundle, files, false));
	return td_pack(format, save_cut_contents, &(struct contents){ &layout, cuts, files }, out);
}
