#include "trace/bundle/unpack/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#define TAR_BLOCK_BYTES 512
#define TAR_CHECKSUM_AT 148
#define TAR_CHECKSUM_BYTES 8
#define TAR_MAGIC_AT 257
#define ZIP_READ_BYTES (256 << 10)

struct reading {
	const char *what;
	struct td_spool *spool;
	struct td_members *members;
	struct archive *archive;
	locale_t locale, outer_locale;
	// For a tar, which libarchive reads straight from the feed's buffer.
	struct td_feed *feed;
	size_t lent_bytes; // shown to libarchive, and not yet skipped
	uint64_t position; // of the first of them
	bool ran_out;
	struct td_error *feed_error;
};

static bool has_tar_checksum(const uint8_t *block)
{
	char digits[TAR_CHECKSUM_BYTES + 1] = { 0 };
	memcpy(digits, block + TAR_CHECKSUM_AT, TAR_CHECKSUM_BYTES);
	unsigned long sum = 0;
	for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
		sum += i - TAR_CHECKSUM_AT < TAR_CHECKSUM_BYTES ? ' ' : block[i];
	return strtoul(digits, NULL, 8) == sum;
}

bool td_archive_is_tar(struct td_bytes head)
{
	// The oldest format has no magic. The byte after it keeps text that says "ustar" out.
	if (head.size < TAR_MAGIC_AT + 8)
		return false;
	const uint8_t *magic = head.data + TAR_MAGIC_AT;
	return !memcmp(magic, "ustar", 6) || !memcmp(magic, "ustar  ", 8) ||
	       (head.size >= TAR_BLOCK_BYTES && has_tar_checksum(head.data));
}

bool td_archive_is_zip(struct td_bytes head)
{
	return td_bytes_start_with(head, "PK\3\4", 4) || td_bytes_start_with(head, "PK\5\6", 4);
}

static struct td_error *reading_start(struct reading *reading)
{
	// libarchive converts names to the locale's encoding, and loses a zip's if it cannot.
	reading->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (reading->locale)
		reading->outer_locale = uselocale(reading->locale);
	TD_TRY_ALLOC(reading->archive, archive_read_new());
	return NULL;
}

static void reading_deinit(struct reading *reading)
{
	archive_read_free(reading->archive);
	td_error_free(reading->feed_error);
	if (reading->locale) {
		uselocale(reading->outer_locale);
		freelocale(reading->locale);
	}
}

static struct td_error *failure(struct reading *reading)
{
	if (reading->feed_error)
		return TD_TAKE(reading->feed_error);
	if (reading->ran_out)
		return td_feed_cut(reading->what);
	if (archive_errno(reading->archive) == ENOMEM)
		return td_error_no_memory();
	const char *cause = archive_error_string(reading->archive);
	return td_feed_damaged(reading->what, cause ? cause : "unreadable data");
}

static struct td_error *read_file(struct reading *reading, struct archive_entry *entry,
				  struct td_spooled *ret)
{
	uint64_t size = (uint64_t)TD_MAX(archive_entry_size(entry), 0);
	TD_TRY(td_spool_begin(reading->spool, size));
	for (;;) {
		const void *data;
		size_t length;
		la_int64_t offset;
		int status = archive_read_data_block(reading->archive, &data, &length, &offset);
		if (status == ARCHIVE_EOF)
			break;
		// A zip member's wrong checksum is a mere warning to libarchive.
		if (status != ARCHIVE_OK)
			return failure(reading);
		if (!length)
			continue;
		if (offset < (la_int64_t)reading->spool->size)
			return td_feed_damaged(reading->what, "a sparse file's pieces overlap");
		TD_TRY(td_spool_pad(reading->spool, (uint64_t)offset));
		TD_TRY(td_spool_write(reading->spool, (struct td_bytes){ data, length }));
	}
	if (archive_format(reading->archive) != ARCHIVE_FORMAT_ZIP)
		TD_TRY(td_spool_pad(reading->spool, size)); // a sparse file may end in a hole
	return td_spool_end(reading->spool, ret);
}

static struct td_error *read_member(struct reading *reading, struct archive_entry *entry)
{
	const char *name = archive_entry_pathname(entry);
	const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
	if (!name)
		return td_error_new(TD_INVALID,
				    "the %s holds a name that cannot be read; rename that file",
				    reading->what);
	TD_TRY(td_spool_count(reading->spool, name, hard ? hard : soft));
	if (td_path_is_metadata(name))
		return NULL;
	if (hard)
		return td_members_add_hard_link(reading->members, name, hard);
	if (soft)
		return td_members_add_symlink(reading->members, name, soft);
	if (archive_entry_filetype(entry) != AE_IFREG)
		return NULL;
	if (archive_entry_is_encrypted(entry))
		return td_error_new(TD_INVALID, "the %s is encrypted; pack it without a password",
				    reading->what);
	struct td_spooled file;
	TD_TRY(read_file(reading, entry, &file));
	return td_members_add_file(reading->members, name, &file);
}

static struct td_error *read_members(struct reading *reading)
{
	for (;;) {
		struct archive_entry *entry;
		int status = archive_read_next_header(reading->archive, &entry);
		if (status == ARCHIVE_EOF)
			return NULL;
		// The warnings are about encodings and attributes.
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
			return failure(reading);
		TD_TRY(read_member(reading, entry));
	}
}

static la_ssize_t lend(struct archive *archive, void *context, const void **ret_data)
{
	(void)archive;
	struct reading *reading = context;
	reading->feed->skip(reading->feed, reading->lent_bytes);
	reading->position += reading->lent_bytes;
	struct td_bytes bytes = { 0 };
	if (!reading->feed_error)
		reading->feed_error = reading->feed->peek(reading->feed, 1, &bytes);
	reading->lent_bytes = bytes.size;
	reading->ran_out = !bytes.size;
	*ret_data = bytes.data;
	return reading->feed_error ? ARCHIVE_FATAL : (la_ssize_t)bytes.size;
}

// libarchive takes the end of the input, or any block of zeros, for the end of the archive.
static struct td_error *check_tar_end(struct reading *reading)
{
	// Of the two blocks that mark the end, some writers leave one out.
	la_int64_t end = archive_filter_bytes(reading->archive, 0);
	bool has_one_block =
		end - archive_read_header_position(reading->archive) == TAR_BLOCK_BYTES;
	if (reading->feed_error || (reading->ran_out && !has_one_block))
		return failure(reading);

	struct td_feed *feed = reading->feed;
	if ((uint64_t)end > reading->position)
		feed->skip(feed, (uint64_t)end - reading->position);
	// Reading on also lets a decompressor reach its checksum.
	for (;;) {
		struct td_bytes rest;
		TD_TRY(feed->peek(feed, 1, &rest));
		if (!rest.size)
			return NULL;
		if (rest.data[0] || memcmp(rest.data, rest.data + 1, rest.size - 1) != 0)
			return td_feed_damaged(reading->what, "data follows its end");
		feed->skip(feed, rest.size);
	}
}

struct td_error *td_archive_read_tar(struct td_feed *feed, struct td_spool *spool,
				     struct td_members *members)
{
	TD_CLEANUP(reading_deinit)
	struct reading reading = { "tar archive", spool, members, .feed = feed };
	TD_TRY(reading_start(&reading));
	if (archive_read_support_format_tar(reading.archive) != ARCHIVE_OK ||
	    archive_read_open(reading.archive, &reading, NULL, lend, NULL) != ARCHIVE_OK)
		return failure(&reading);
	TD_TRY(read_members(&reading));
	return check_tar_end(&reading);
}

// Only the directory at a zip's end has every size, and tells links from files.
struct td_error *td_archive_read_zip(struct td_feed *feed, struct td_spool *spool,
				     struct td_members *members)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_spool_set_aside(spool, feed, &fd));
	if (lseek(fd, 0, SEEK_SET) < 0)
		return td_error_os("cannot read the upload back");
	TD_CLEANUP(reading_deinit) struct reading reading = { "zip archive", spool, members };
	TD_TRY(reading_start(&reading));
	if (archive_read_support_format_zip_seekable(reading.archive) != ARCHIVE_OK)
		return failure(&reading);
	if (archive_read_open_fd(reading.archive, fd, ZIP_READ_BYTES) != ARCHIVE_OK)
		return td_feed_cut(reading.what); // the directory is not there
	return read_members(&reading);
}
