#include "trace/bundle/unpack/unpack.h"

#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "trace/bundle/files.h"
#include "trace/bundle/unpack/archive.h"
#include "trace/bundle/unpack/decompressor.h"
#include "trace/bundle/unpack/form.h"

#define HEAD_BYTES 4096
#define PIPE_BYTES (1 << 20) // the most that Linux grants by default
#define MAX_OPTION_BYTES 256 // a field this short is a misplaced option, and no file

struct unpacker {
	const struct td_unpack_options *options;
	struct td_warnings *warnings;
	struct td_unpacked *unpacked;
	struct td_spool spool;
};

static void unpacker_deinit(struct unpacker *unpacker)
{
	td_spool_deinit(&unpacker->spool);
}

// A feed, with its compression taken off.
struct content {
	struct td_decompressor decompressor;
	struct td_feed *feed;
	struct td_bytes head;
};

static void content_deinit(struct content *content)
{
	td_decompressor_deinit(&content->decompressor);
}

static struct td_error *content_open(struct td_spool *spool, struct td_feed *feed,
				     struct content *content)
{
	TD_TRY(feed->peek(feed, TD_CODEC_HEAD_BYTES, &content->head));
	content->decompressor =
		(struct td_decompressor){ td_codec_recognise(content->head), feed, spool };
	content->feed = feed;
	if (content->decompressor.codec)
		TD_TRY(td_decompressor_start(&content->decompressor, &content->feed));
	TD_TRY(content->feed->peek(content->feed, HEAD_BYTES, &content->head));
	// How much more has arrived must not change what is recognised.
	content->head.size = TD_MIN(content->head.size, HEAD_BYTES);
	return NULL;
}

static bool is_archive(const struct content *content)
{
	return td_archive_is_zip(content->head) || td_archive_is_tar(content->head);
}

static struct td_error *list_archive(struct td_spool *spool, struct content *content,
				     struct td_warnings *warnings, struct td_listing *listing)
{
	TD_CLEANUP(td_members_deinit) struct td_members members = { 0 };
	__auto_type read =
		td_archive_is_zip(content->head) ? td_archive_read_zip : td_archive_read_tar;
	TD_TRY(read(content->feed, spool, &members));
	return td_members_list(&members, listing, warnings);
}

static struct td_error *read_archive(struct unpacker *unpacker, struct content *content)
{
	unpacker->unpacked->has_archive = true;
	return list_archive(&unpacker->spool, content, unpacker->warnings,
			    &unpacker->unpacked->listing);
}

static struct td_error *read_file(struct unpacker *unpacker, struct content *content,
				  const char *name)
{
	const struct td_codec *codec = content->decompressor.codec;
	size_t suffix = codec && td_ends_with(name, codec->suffix) ? strlen(codec->suffix) : 0;
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, strndup(name, strlen(name) - suffix));
	struct td_spooled file;
	TD_TRY(td_spool_store(&unpacker->spool, content->feed, &file));
	return td_listing_add(&unpacker->unpacked->listing, path, file.digest.hex, file.size);
}

static struct td_error *read_part(struct unpacker *unpacker, struct td_form *form)
{
	TD_TRY(td_spool_count(&unpacker->spool, form->name, NULL));
	TD_CLEANUP(content_deinit) struct content content = { 0 };
	TD_TRY(content_open(&unpacker->spool, &form->part, &content));
	if (is_archive(&content))
		return read_archive(unpacker, &content);
	// A browser sends a file input that was left empty like this.
	if (!*form->name && !content.head.size)
		return NULL;
	if (form->is_file || content.head.size > MAX_OPTION_BYTES)
		return read_file(unpacker, &content, form->name);
	TD_AUTO_FREE char *name = NULL;
	TD_TRY_ALLOC(name, td_path_clean("", form->name, NULL));
	return td_warn(
		unpacker->warnings, "ignored-field",
		"the form's field \"%s\" is not a file, and was ignored; options go in the URL's query, and curl sends a file with -F NAME=@FILE",
		name);
}

static struct td_error *read_form(struct unpacker *unpacker, struct td_feed *feed)
{
	TD_CLEANUP(td_form_deinit) struct td_form form = { 0 };
	TD_TRY(td_form_start(&form, feed));
	for (;;) {
		bool has_part;
		TD_TRY(td_form_next(&form, &has_part));
		if (!has_part)
			return NULL;
		TD_TRY(read_part(unpacker, &form));
	}
}

static struct td_error *read_body(struct unpacker *unpacker, int fd)
{
	TD_CLEANUP(td_buffered_feed_deinit)
	struct td_buffered_feed input = { .read = td_feed_read_fd, .context = &fd };
	TD_TRY(td_buffered_feed_init(&input));
	TD_CLEANUP(content_deinit) struct content content = { 0 };
	TD_TRY(content_open(&unpacker->spool, &input.feed, &content));
	if (td_form_recognise(content.head))
		return read_form(unpacker, content.feed);
	if (is_archive(&content))
		return read_archive(unpacker, &content);
	TD_TRY(unpacker->options->check_bare_file(content.head));
	return read_file(unpacker, &content, TD_BARE_FILE_NAME);
}

struct td_error *td_unpack_nested(struct td_spool *spool, const char *key,
				  struct td_warnings *warnings, struct td_listing *listing)
{
	struct td_files files = td_files_in_folder(&spool->folder_fd);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files.open(files.context, key, &fd));
	TD_CLEANUP(td_buffered_feed_deinit)
	struct td_buffered_feed input = { .read = td_feed_read_fd, .context = &fd };
	TD_TRY(td_buffered_feed_init(&input));
	TD_CLEANUP(content_deinit) struct content content = { 0 };
	TD_TRY(content_open(spool, &input.feed, &content));
	return is_archive(&content) ? list_archive(spool, &content, warnings, listing) : NULL;
}

// CI systems hand an artifact out as a zip around the archive that the job made.
static struct td_error *read_inner_archive(struct unpacker *unpacker)
{
	struct td_listing *listing = &unpacker->unpacked->listing;
	TD_CLEANUP(td_listing_deinit) struct td_listing inner = { 0 };
	uint64_t outer_bytes = unpacker->spool.total_bytes;
	unpacker->spool.total_bytes = 0; // a wrapping is not part of what was uploaded
	TD_TRY(td_unpack_nested(&unpacker->spool, listing->entries.items[0].key, unpacker->warnings,
				&inner));
	if (!inner.entries.count) {
		unpacker->spool.total_bytes = outer_bytes;
		return NULL;
	}
	td_listing_deinit(listing);
	*listing = inner;
	inner = (struct td_listing){ 0 };
	return NULL;
}

struct td_error *td_unpack(int input_fd, int spool_fd, const struct td_unpack_options *options,
			   struct td_warnings *warnings, struct td_unpacked *unpacked)
{
	TD_CLEANUP(unpacker_deinit)
	struct unpacker unpacker = { options, warnings, unpacked,
				     td_spool_init(spool_fd, options->limits) };
	unpacker.spool.is_transient = options->is_transient;
	// Fewer and larger reads. This fails, harmlessly, for what is not a pipe.
	(void)fcntl(input_fd, F_SETPIPE_SZ, PIPE_BYTES);
	TD_TRY(read_body(&unpacker, input_fd));
	if (unpacked->has_archive && unpacked->listing.entries.count == 1)
		TD_TRY(read_inner_archive(&unpacker));
	td_listing_sort(&unpacked->listing);
	return NULL;
}

void td_unpacked_deinit(struct td_unpacked *unpacked)
{
	td_listing_deinit(&unpacked->listing);
}
