#include "trace/perf/upload.h"

#include "base/text.h"
#include "trace/bundle/find.h"
#include "trace/perf/binaries.h"
#include "trace/perf/data_file.h"
#include "trace/perf/import.h"

static struct td_error *is_perf_data(const struct td_files *files, const struct td_entry *entry,
				     bool *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, entry->key, &fd));
	uint8_t magic[8];
	struct td_bytes head = { magic };
	TD_TRY(td_read_all(fd, magic, sizeof(magic), &head.size));
	*ret = td_perf_file_recognise(head);
	return NULL;
}

// perf keeps the recording before the latest as perf.data.old.
static bool is_old(const struct td_entry *entry)
{
	return td_ends_with(entry->path, ".old") || td_ends_with(entry->path, ".old/data");
}

static struct td_error *find_latest(const struct td_listing *listing, const struct td_files *files,
				    const struct td_entry **ret, const struct td_entry **ret_rival)
{
	*ret = *ret_rival = NULL;
	td_vec_each (entry, &listing->entries) {
		bool is_one;
		TD_TRY(is_perf_data(files, entry, &is_one));
		if (!is_one || (*ret && (is_old(entry) > is_old(*ret) ||
					 td_text_equal(entry->key, (*ret)->key))))
			continue;
		*ret_rival = *ret && is_old(entry) == is_old(*ret) ? *ret : NULL;
		*ret = entry;
	}
	return NULL;
}

struct td_error *td_perf_upload_find(const struct td_listing *listing, const struct td_files *files,
				     const struct td_upload_options *options,
				     const struct td_entry **ret)
{
	const struct td_entry *rival, *chosen;
	TD_TRY(find_latest(listing, files, ret, &rival));
	if (!*ret || listing->entries.count == 1)
		return NULL;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_description_find(listing, files, options->description,
						   options->max_description_bytes, &chosen);
	if (!err) {
		bool is_one;
		TD_TRY(is_perf_data(files, chosen, &is_one));
		*ret = is_one ? chosen : NULL;
		return NULL;
	}
	if (err->code != TD_INVALID)
		return TD_TAKE(err);
	if (options->description)
		return td_error_new(
			TD_INVALID,
			"the \"description\" option must name one of the recordings, such as \"%s\"",
			(*ret)->path);
	if (rival)
		return td_error_new(
			TD_INVALID,
			"there are several perf.data files, such as \"%s\" and \"%s\"; pick one with the \"description\" option",
			rival->path, (*ret)->path);
	return NULL;
}

struct td_error *td_perf_upload_read(const struct td_listing *listing,
				     const struct td_entry *perf_data, int spool_fd,
				     struct td_spool_limits limits, struct td_warnings *warnings,
				     struct td_bundle *ret)
{
	const struct td_files files = td_files_in_folder(&spool_fd);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files.open(files.context, perf_data->key, &fd));
	TD_CLEANUP(td_spool_deinit) struct td_spool spool = td_spool_init(spool_fd, limits);
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_perf_import(fd, &spool, &bundle));
	TD_TRY(td_perf_find_binaries(&bundle, listing, &files, perf_data->path, &spool, warnings));
	*ret = bundle;
	bundle = (struct td_bundle){ 0 };
	return NULL;
}
