#include "trace/bundle/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>

// The same files always give the same tar. Tools warn of a time of 0, so this is 2000-01-02.
#define MEMBER_TIME 946771200

TD_DEFINE_CLEANUP(struct archive_entry, archive_entry_free)

struct td_error *td_pack_bytes(const struct td_pack_target *target, const char *path,
			       struct td_bytes bytes)
{
	TD_TRY(target->begin(target->context, path, bytes.size));
	return bytes.size ? target->write(target->context, bytes.data, bytes.size) : NULL;
}

struct packer {
	struct archive *archive;
	struct td_writer *out; // NULL once the archive is given up
};

static la_ssize_t emit(struct archive *archive, void *context, const void *data, size_t size)
{
	struct packer *packer = context;
	// A tar that is given up would be padded to its member's size, which a failure cuts short.
	// A zip is not padded, and libarchive leaks its compressor if that write fails.
	if (packer->out)
		td_write(packer->out, data, size);
	else if (archive_format(archive) != ARCHIVE_FORMAT_ZIP)
		return -1;
	return (la_ssize_t)size;
}

static struct td_error *packer_status(const struct packer *packer, bool is_ok)
{
	const struct td_error *failure = packer->out->error;
	if (failure)
		return td_error_new(failure->code, "%s", failure->message);
	if (is_ok)
		return NULL;
	const char *cause = archive_error_string(packer->archive);
	return td_error_new(TD_INTERNAL, "cannot pack the archive: %s", cause ? cause : "no cause");
}

static struct td_error *begin_member(void *context, const char *path, uint64_t size)
{
	struct packer *packer = context;
	TD_CLEANUP(archive_entry_freep) struct archive_entry *entry = NULL;
	TD_TRY_ALLOC(entry, archive_entry_new());
	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)size);
	archive_entry_set_mtime(entry, MEMBER_TIME, 0);
	return packer_status(packer, archive_write_header(packer->archive, entry) == ARCHIVE_OK);
}

static struct td_error *write_member(void *context, const void *data, size_t size)
{
	struct packer *packer = context;
	return packer_status(packer,
			     archive_write_data(packer->archive, data, size) == (la_ssize_t)size);
}

static bool set_format(struct archive *archive, enum td_archive_format format)
{
	// GNU's tar format holds long names and large files, and unlike pax it needs no iconv.
	static const struct {
		int (*container)(struct archive *archive), (*filter)(struct archive *archive);
		const char *options;
	} formats[] = {
		[TD_TAR] = { archive_write_set_format_gnutar, archive_write_add_filter_none },
		[TD_TAR_GZ] = { archive_write_set_format_gnutar, archive_write_add_filter_gzip,
				"compression-level=3,!timestamp" },
		[TD_TAR_ZST] = { archive_write_set_format_gnutar, archive_write_add_filter_zstd },
		[TD_ZIP] = { archive_write_set_format_zip, archive_write_add_filter_none,
			     "compression-level=3" },
		[TD_TAR_ZST_FAST] = { archive_write_set_format_gnutar,
				      archive_write_add_filter_zstd, "compression-level=1" },
	};
	return !formats[format].container(archive) && !formats[format].filter(archive) &&
	       !archive_write_set_options(archive, formats[format].options);
}

static struct td_error *open_archive(struct packer *packer, enum td_archive_format format)
{
	struct archive *archive = packer->archive;
	// Without blocking, nothing pads the end of a compressed stream.
	return packer_status(packer,
			     set_format(archive, format) &&
				     !archive_write_set_bytes_per_block(archive, 0) &&
				     !archive_write_open(archive, packer, NULL, emit, NULL));
}

struct td_error *td_pack(enum td_archive_format format, td_pack_filler *fill, const void *context,
			 struct td_writer *out)
{
	struct packer packer = { .out = out };
	TD_TRY_ALLOC(packer.archive, archive_write_new());
	const struct td_pack_target target = { begin_member, write_member, &packer };
	struct td_error *err = open_archive(&packer, format) ?: fill(&target, context);
	if (!err)
		err = packer_status(&packer, archive_write_close(packer.archive) == ARCHIVE_OK);
	// Freeing ends the archive properly, which would make a failed one look whole.
	packer.out = NULL;
	archive_write_free(packer.archive);
	return err;
}
