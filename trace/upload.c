#include "trace/upload.h"

#include "base/number.h"
#include "base/text.h"
#include "trace/bundle/find.h"
#include "trace/bundle/reader.h"
#include "trace/bundle/resolve.h"
#include "trace/bundle/unpack/unpack.h"
#include "trace/kernel/upload.h"
#include "trace/perf/data_file.h"
#include "trace/perf/upload.h"

void td_upload_deinit(struct td_upload *upload)
{
	td_bundle_deinit(&upload->bundle);
	td_kernel_input_deinit(&upload->kernel);
}

struct td_upload_options td_upload_defaults(void)
{
	return (struct td_upload_options){
		.max_unpacked_bytes = UINT64_C(64) << 30,
		.max_files = 100000,
		.max_description_bytes = 32 << 20,
	};
}

static struct td_error *unrecognised(const char *problem)
{
	return td_error_new(
		TD_UNRECOGNISED,
		"%s; send a perf.data, a vmcore or a trace.dat, or a bundle or a tracefs folder as tar, tar.gz, tar.xz, tar.zst, tar.bz2, zip or multipart/form-data (with curl, use --data-binary @FILE)",
		problem);
}

static struct td_error *check_bare_file(struct td_bytes head)
{
	if (!head.size)
		return unrecognised("the upload is empty");
	if (td_perf_file_recognise(head) || td_kernel_file_recognise(head))
		return NULL;
	unsigned marks;
	TD_TRY(td_description_count_marks(head, &marks));
	return marks || td_description_may_start(head) ?
		       NULL :
		       unrecognised("the upload is in no known format");
}

static struct td_error *check_description_size(const struct td_entry *entry,
					       const struct td_upload_options *options)
{
	if (entry->size > options->max_description_bytes)
		return td_error_new(
			TD_TOO_LARGE,
			"the description is larger than %s, the limit that --max-description sets",
			td_format_size(options->max_description_bytes).text);
	return NULL;
}

// The upload is one file, and no archive.
static struct td_error *read_lone_file(const struct td_files *files, const struct td_entry *entry,
				       const struct td_upload_options *options,
				       struct td_warnings *warnings, struct td_bundle *ret)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(files, entry->key, &text));
	struct td_bytes head = { text.data, TD_MIN(text.size, options->max_description_bytes) };
	TD_TRY(check_bare_file(head));
	if (!options->description_may_be_alone) {
		unsigned marks;
		TD_TRY(td_description_count_marks(head, &marks));
		if (!marks)
			return unrecognised("the upload is in no known format");
		return td_error_new(
			TD_INVALID,
			"the upload is a description without its files; send its whole folder, as an archive or with \"tracedepot push\"");
	}
	TD_TRY(check_description_size(entry, options));
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { .warnings = warnings };
	TD_TRY(td_reader_read(&reader, text));
	return td_reader_take_bundle(&reader, ret);
}

static struct td_error *read_bundle(const struct td_files *files, const struct td_listing *listing,
				    const struct td_entry *entry,
				    const struct td_upload_options *options,
				    struct td_warnings *warnings, struct td_bundle *ret)
{
	TD_TRY(check_description_size(entry, options));
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(files, entry->key, &text));
	const struct td_resolve_options resolving = { listing, files, entry->path };
	return td_resolve(text, &resolving, warnings, ret);
}

// A description comes first, as a bundle may have a core file beside it.
static struct td_error *read_files(const struct td_listing *listing, struct td_spool *spool,
				   const struct td_upload_options *options,
				   struct td_warnings *warnings, struct td_upload *ret)
{
	const struct td_files files = td_files_in_folder(&spool->folder_fd);
	if (options->description)
		TD_TRY(td_kernel_upload_read(listing, options->description, spool, &ret->kernel));
	if (ret->kernel.format)
		return NULL;
	const struct td_entry *entry;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_description_find(listing, &files, options->description,
						   options->max_description_bytes, &entry);
	if (!err)
		return read_bundle(&files, listing, entry, options, warnings, &ret->bundle);
	if (err->code == TD_INVALID && !options->description)
		TD_TRY(td_kernel_upload_read(listing, NULL, spool, &ret->kernel));
	return ret->kernel.format ? NULL : TD_TAKE(err);
}

// They have no digest to be stored under, so nothing may name them.
static void drop_transient_files(struct td_listing *listing)
{
	size_t kept = 0;
	td_vec_each (entry, &listing->entries) {
		if (td_starts_with(entry->key, TD_TRANSIENT_PREFIX)) {
			free(entry->path);
			free(entry->key);
		} else {
			listing->entries.items[kept++] = *entry;
		}
	}
	listing->entries.count = kept;
}

struct td_error *td_upload_read(int input_fd, int spool_fd, const struct td_upload_options *options,
				struct td_warnings *warnings, struct td_upload *ret)
{
	const struct td_unpack_options unpacking = {
		.limits = { options->max_unpacked_bytes, options->max_files },
		.check_bare_file = check_bare_file,
		.is_transient = td_perf_file_recognise,
	};
	TD_CLEANUP(td_unpacked_deinit) struct td_unpacked unpacked = { 0 };
	TD_TRY(td_unpack(input_fd, spool_fd, &unpacking, warnings, &unpacked));

	const struct td_listing *listing = &unpacked.listing;
	const struct td_files files = td_files_in_folder(&spool_fd);
	const struct td_entry *perf_data;
	TD_TRY(td_perf_upload_find(listing, &files, options, &perf_data));
	if (perf_data)
		return td_perf_upload_read(listing, perf_data, spool_fd, unpacking.limits, warnings,
					   &ret->bundle);
	drop_transient_files(&unpacked.listing);
	TD_CLEANUP(td_spool_deinit)
	struct td_spool spool = td_spool_init(spool_fd, unpacking.limits);
	if (unpacked.has_archive || listing->entries.count > 1)
		return read_files(listing, &spool, options, warnings, ret);
	if (!listing->entries.count)
		return unrecognised(
			"the form holds no file, as when curl's -F NAME=@FILE lacks its @");
	TD_TRY(td_kernel_upload_read(listing, NULL, &spool, &ret->kernel));
	if (ret->kernel.format)
		return NULL;
	return read_lone_file(&files, listing->entries.items, options, warnings, &ret->bundle);
}
