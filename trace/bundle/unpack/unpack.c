#include "trace/bundle/unpack/unpack.h"

#include <fcntl.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "trace/bundle/files.h"
#include "trace/bundle/unpack/archive.h"
#include "trace/bundle/unpack/decompressor.h"
#include "trace/bundle/unpack/form.h"
#include "trace/bundle/unpack/parts.h"

#define HEAD_BYTES 4096
#define MAX_INNER_LEVELS 3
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

static struct td_error *read_archive(struct unpacker *unpacker, struct content *content,
				     struct td_listing *listing)
{
	unpacker->unpacked->has_archive = true;
	return list_archive(&unpacker->spool, content, unpacker->warnings, listing);
}

static struct td_error *read_file(struct unpacker *unpacker, struct content *content,
				  const char *name, struct td_listing *listing)
{
	const struct td_codec *codec = content->decompressor.codec;
	size_t suffix = codec && td_ends_with(name, codec->suffix) ? strlen(codec->suffix) : 0;
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, strndup(name, strlen(name) - suffix));
	struct td_spooled file;
	TD_TRY(td_spool_store(&unpacker->spool, content->feed, &file));
	return td_listing_add(listing, path, file.digest.hex, file.size);
}

static struct td_error *read_part(struct unpacker *unpacker, struct td_form *form,
				  struct td_unpacked_part *part)
{
	TD_TRY(td_spool_count(&unpacker->spool, form->name, NULL));
	TD_TRY_ALLOC(part->name, td_path_clean("", form->name, NULL));
	TD_CLEANUP(content_deinit) struct content content = { 0 };
	TD_TRY(content_open(&unpacker->spool, &form->part, &content));
	part->is_archive = is_archive(&content);
	if (part->is_archive)
		return read_archive(unpacker, &content, &part->files) ?:
			       td_spool_count_folder(&unpacker->spool, strlen(part->name),
						     part->files.entries.count);
	// A browser sends a file input that was left empty like this.
	if (!*form->name && !content.head.size)
		return NULL;
	if (form->is_file || content.head.size > MAX_OPTION_BYTES)
		return read_file(unpacker, &content, form->name, &part->files);
	return td_warn(
		unpacker->warnings, "ignored-field",
		"the form's field \"%s\" is not a file, and was ignored; options go in the URL's query, and curl sends a file with -F NAME=@FILE",
		part->name);
}

static struct td_error *read_form(struct unpacker *unpacker, struct td_feed *feed)
{
	TD_CLEANUP(td_form_deinit) struct td_form form = { 0 };
	TD_TRY(td_form_start(&form, feed));
	TD_CLEANUP(td_parts_deinit) struct td_parts parts = { 0 };
	for (;;) {
		bool has_part;
		TD_TRY(td_form_next(&form, &has_part));
		if (!has_part)
			return td_parts_merge(&parts, &unpacker->unpacked->listing);
		TD_TRY(td_vec_resize(&parts.list, parts.list.count + 1));
		TD_TRY(read_part(unpacker, &form, td_vec_last(&parts.list)));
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
		return read_archive(unpacker, &content, &unpacker->unpacked->listing);
	TD_TRY(unpacker->options->check_bare_file(content.head));
	return read_file(unpacker, &content, TD_BARE_FILE_NAME, &unpacker->unpacked->listing);
}

// A file of the spool, opened. It starts with an `fd` of -1, and must not move.
struct inner_file {
	int fd;
	struct td_buffered_feed input;
	struct content content;
};

static void inner_file_deinit(struct inner_file *file)
{
	content_deinit(&file->content);
	td_buffered_feed_deinit(&file->input);
	td_closep(&file->fd);
}

static struct td_error *inner_file_open(struct td_spool *spool, const char *key,
					struct inner_file *file)
{
	struct td_files files = td_files_in_folder(&spool->folder_fd);
	TD_TRY(files.open(files.context, key, &file->fd));
	file->input = (struct td_buffered_feed){ .read = td_feed_read_fd, .context = &file->fd };
	TD_TRY(td_buffered_feed_init(&file->input));
	return content_open(spool, &file->input.feed, &file->content);
}

struct td_error *td_unpack_nested(struct td_spool *spool, const char *key,
				  struct td_warnings *warnings, struct td_listing *listing)
{
	TD_CLEANUP(inner_file_deinit) struct inner_file file = { -1 };
	TD_TRY(inner_file_open(spool, key, &file));
	return is_archive(&file.content) ? list_archive(spool, &file.content, warnings, listing) :
					   NULL;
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

struct td_error *td_unpack_is_packed(const struct td_files *files, const struct td_entry *entry,
				     bool *ret)
{
	*ret = false;
	// The files of a live tracefs have no size, and reading would empty them.
	if (!entry->size)
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, entry->key, &fd));
	uint8_t start[HEAD_BYTES];
	struct td_bytes head = { start };
	TD_TRY(td_read_all(fd, start, sizeof(start), &head.size));
	*ret = td_codec_recognise(head) || td_archive_is_zip(head) || td_archive_is_tar(head);
	return NULL;
}

// One pass over the listing, which puts what each packed file holds in its place.
struct level {
	unsigned number;
	struct td_listing listing;
	struct td_map opened_keys; // links may give one large file many names
};

static void level_deinit(struct level *level)
{
	td_listing_deinit(&level->listing);
	td_map_free(&level->opened_keys);
}

static struct td_error *graft_archive(struct unpacker *unpacker, struct content *content,
				      const struct td_entry *entry, struct td_listing *listing)
{
	TD_CLEANUP(td_listing_deinit) struct td_listing members = { 0 };
	TD_TRY(list_archive(&unpacker->spool, content, unpacker->warnings, &members));
	TD_TRY(td_spool_count_folder(&unpacker->spool, entry->path_length, members.entries.count));
	TD_TRY(td_listing_add(&unpacker->unpacked->opened, entry->path, entry->key, entry->size));
	return td_listing_graft(listing, entry->path, &members);
}

static struct td_error *open_entry(struct unpacker *unpacker, const struct td_entry *entry,
				   struct level *level)
{
	struct td_spool *spool = &unpacker->spool;
	const struct td_files files = td_files_in_folder(&spool->folder_fd);
	uint64_t hash = td_map_hash(entry->key, strlen(entry->key));
	bool is_packed = false;
	if (td_map_get(&level->opened_keys, hash) == TD_NONE)
		TD_TRY(td_unpack_is_packed(&files, entry, &is_packed));
	TD_CLEANUP(inner_file_deinit) struct inner_file file = { -1 };
	struct content *content = &file.content;
	if (is_packed)
		TD_TRY(inner_file_open(spool, entry->key, &file));
	if (!is_packed || !(is_archive(content) || unpacker->options->is_useful(content->head)))
		return td_listing_add(&level->listing, entry->path, entry->key, entry->size);

	if (level->number > MAX_INNER_LEVELS)
		return td_error_new(
			TD_TOO_LARGE,
			"it is packed more than %d levels deep, which is the limit; send the recording by itself",
			MAX_INNER_LEVELS);
	TD_TRY(td_map_put(&level->opened_keys, hash, 0));
	spool->total_bytes -= TD_MIN(entry->size, spool->total_bytes); // it is only a wrapping
	if (is_archive(content))
		return graft_archive(unpacker, content, entry, &level->listing);
	struct td_spooled plain;
	TD_TRY(td_spool_store(spool, content->feed, &plain));
	return td_listing_add(&level->listing, entry->path, plain.digest.hex, plain.size);
}

static struct td_error *open_levels(struct unpacker *unpacker)
{
	const struct td_unpack_options *options = unpacker->options;
	const struct td_files files = td_files_in_folder(&unpacker->spool.folder_fd);
	struct td_listing *listing = &unpacker->unpacked->listing;
	for (unsigned number = 1;; number++) {
		bool is_found;
		TD_TRY(options->look(options->context, listing, &files, &is_found));
		if (is_found)
			return NULL;
		TD_CLEANUP(level_deinit) struct level level = { number };
		td_vec_each (entry, &listing->entries)
			TD_TRY(td_error_wrap(open_entry(unpacker, entry, &level), "\"%s\"",
					     entry->path));
		if (!level.opened_keys.count)
			return NULL;
		td_listing_deinit(listing);
		*listing = level.listing;
		level.listing = (struct td_listing){ 0 };
		td_listing_sort(listing);
	}
}

struct td_error *td_unpack(int input_fd, int spool_fd, const struct td_unpack_options *options,
			   struct td_warnings *warnings, struct td_unpacked *unpacked)
{
	TD_CLEANUP(unpacker_deinit)
	struct unpacker unpacker = { .options = options,
				     .warnings = warnings,
				     .unpacked = unpacked,
				     .spool = td_spool_init(spool_fd, options->limits) };
	unpacker.spool.is_transient = options->is_transient;
	// Fewer and larger reads. This fails, harmlessly, for what is not a pipe.
	(void)fcntl(input_fd, F_SETPIPE_SZ, PIPE_BYTES);
	TD_TRY(read_body(&unpacker, input_fd));
	if (unpacked->has_archive && unpacked->listing.entries.count == 1)
		TD_TRY(read_inner_archive(&unpacker));
	td_listing_sort(&unpacked->listing);
	return options->look && unpacked->has_archive ? open_levels(&unpacker) : NULL;
}

static bool lies_in(const struct td_entry *entry, const struct td_entry *folder)
{
	return td_starts_with(entry->path, folder->path) && entry->path[folder->path_length] == '/';
}

void td_unpacked_narrow(struct td_unpacked *unpacked, const struct td_entry **entry)
{
	const struct td_entry *innermost = NULL, *wanted = *entry;
	td_vec_each (archive, &unpacked->opened.entries)
		if (lies_in(wanted, archive))
			innermost = archive;
	if (!innermost)
		return;
	struct td_listing *listing = &unpacked->listing;
	size_t kept = 0;
	td_vec_each (each, &listing->entries) {
		if (each == wanted)
			*entry = &listing->entries.items[kept];
		if (lies_in(each, innermost)) {
			listing->entries.items[kept++] = *each;
		} else {
			free(each->path);
			free(each->key);
		}
	}
	listing->entries.count = kept;
	td_listing_sort(listing); // the order stays, but not the runs
}

void td_unpacked_deinit(struct td_unpacked *unpacked)
{
	td_listing_deinit(&unpacked->listing);
	td_listing_deinit(&unpacked->opened);
}
