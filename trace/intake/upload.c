#include "trace/intake/upload.h"

#include <elf.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/bundle/find.h"
#include "trace/bundle/reader.h"
#include "trace/bundle/resolve.h"
#include "trace/bundle/unpack/unpack.h"
#include "trace/intake/choice.h"
#include "trace/intake/kernel.h"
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

// What people send in the belief that it is a trace.
static struct td_error *check_lookalikes(struct td_bytes head)
{
	static const struct {
		const char *start, *problem;
	} lookalikes[] = {
		{ "\177ELF",
		  "the upload is a program or a library, not a trace; send it to POST /v1/modules, or trace it with \"tracedepot record\"" },
		{ "# tracer: ",
		  "the upload is the text of tracefs's \"trace\" file, but only the binary buffers are read; send the trace.dat of \"trace-cmd extract -a\"" },
		{ "\2\202\2\202\2\202\2\202",
		  "the upload is raw Intel PT, which does not decode without its CPU and its code; send the perf.data, or a bundle whose trace.json names this file" },
	};
	for (size_t i = 0; i < TD_COUNT(lookalikes); i++) {
		size_t length = strlen(lookalikes[i].start);
		if (head.size >= length && !memcmp(head.data, lookalikes[i].start, length))
			return td_error_new(TD_UNRECOGNISED, "%s", lookalikes[i].problem);
	}
	return NULL;
}

static struct td_error *check_bare_file(struct td_bytes head)
{
	if (!head.size)
		return unrecognised("the upload is empty");
	if (td_perf_file_recognise(head) || td_kernel_file_recognise(head))
		return NULL;
	TD_TRY(check_lookalikes(head));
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

static struct td_error *read_kernel_labels(const struct td_listing *listing,
					   const struct td_files *files,
					   const struct td_choice *choice, struct td_labels *labels)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path,
		     td_format("%.*s%s" TD_LABELS_FILE, (int)choice->name_length,
			       choice->entry->path, choice->kind == TD_CHOICE_TRACEFS ? "" : "."));
	struct td_match match;
	TD_TRY(td_listing_match(listing, "", path, &match));
	if (!match.entry || match.quality != TD_EXACT)
		return NULL;
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(files, match.entry->key, &text));
	return td_error_wrap(td_labels_parse(text, labels), "\"%s\"", path);
}

static struct td_error *read_recording(struct td_listing *listing, struct td_choice choice,
				       int spool_fd, const struct td_upload_options *options,
				       struct td_warnings *warnings, struct td_upload *ret)
{
	const struct td_files files = td_files_in_folder(&spool_fd);
	const struct td_spool_limits limits = { options->max_unpacked_bytes, options->max_files };
	if (choice.kind == TD_CHOICE_PERF_DATA)
		return td_perf_upload_read(listing, choice.entry, spool_fd, limits, warnings,
					   &ret->bundle);
	// Dropping moves the entries.
	const struct td_entry entry = *choice.entry;
	choice.entry = &entry;
	drop_transient_files(listing);
	if (choice.kind == TD_CHOICE_BUNDLE)
		return read_bundle(&files, listing, &entry, options, warnings, &ret->bundle);
	TD_TRY(read_kernel_labels(listing, &files, &choice, &ret->bundle.labels));
	TD_CLEANUP(td_spool_deinit) struct td_spool spool = td_spool_init(spool_fd, limits);
	return td_kernel_upload_read(listing, &choice, &spool, &ret->kernel);
}

static struct td_error *look_for_recording(const void *context, const struct td_listing *listing,
					   const struct td_files *files, bool *ret_found)
{
	const struct td_upload_options *options = context;
	return td_choice_is_in_sight(listing, files, options->description,
				     options->max_description_bytes, ret_found);
}

// A recording, or a binary that it may need. A log stays as it is.
static bool is_worth_decompressing(struct td_bytes head)
{
	return td_perf_file_recognise(head) || td_kernel_file_recognise(head) ||
	       td_bytes_start_with(head, ELFMAG, SELFMAG);
}

struct td_error *td_upload_read(int input_fd, int spool_fd, const struct td_upload_options *options,
				struct td_warnings *warnings, struct td_upload *ret)
{
	const struct td_unpack_options unpacking = {
		.limits = { options->max_unpacked_bytes, options->max_files },
		.check_bare_file = check_bare_file,
		.is_transient = td_perf_file_recognise,
		.look = look_for_recording,
		.context = options,
		.is_useful = is_worth_decompressing,
	};
	TD_CLEANUP(td_unpacked_deinit) struct td_unpacked unpacked = { 0 };
	TD_TRY(td_unpack(input_fd, spool_fd, &unpacking, warnings, &unpacked));

	struct td_listing *listing = &unpacked.listing;
	const struct td_files files = td_files_in_folder(&spool_fd);
	struct td_choice choice;
	if (unpacked.has_archive || listing->entries.count > 1) {
		TD_TRY(td_choose(listing, &files, options->description,
				 options->max_description_bytes, warnings, &choice));
		td_unpacked_narrow(&unpacked, &choice.entry);
		return read_recording(listing, choice, spool_fd, options, warnings, ret);
	}
	if (!listing->entries.count)
		return unrecognised(
			"the form holds no file, as when curl's -F NAME=@FILE lacks its @");
	TD_TRY(td_choose_file(&files, listing->entries.items, &choice));
	if (choice.kind != TD_CHOICE_BUNDLE)
		return read_recording(listing, choice, spool_fd, options, warnings, ret);
	return read_lone_file(&files, choice.entry, options, warnings, &ret->bundle);
}
