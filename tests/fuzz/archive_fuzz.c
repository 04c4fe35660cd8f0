// Uploads as archives. Checksums would stop nearly every changed header, so an input that begins
// with a line feed is a recipe instead, from which a sound archive is made. Its lines are a format,
// a compression, and then a member each: "fPATH", "dPATH", "sPATH>TARGET" or "hPATH>TARGET".
#include <archive.h>
#include <archive_entry.h>

#include "tests/fuzz/unpacking.h"

static la_ssize_t take(struct archive *archive, void *out, const void *data, size_t size)
{
	(void)archive;
	td_write(out, data, size);
	return (la_ssize_t)size;
}

static void add_member(struct archive *archive, char kind, char *rest)
{
	struct archive_entry *entry = archive_entry_new();
	const char *path = strsep(&rest, ">");
	archive_entry_set_pathname(entry, path);
	archive_entry_set_filetype(entry, kind == 'd' ? AE_IFDIR :
					  kind == 's' ? AE_IFLNK :
							AE_IFREG);
	archive_entry_set_size(entry, kind == 'f' ? (la_int64_t)strlen(path) : 0);
	if (kind == 's' || kind == 'h')
		(kind == 's' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
										       rest ?: "");
	if (archive_write_header(archive, entry) >= ARCHIVE_WARN && kind == 'f')
		archive_write_data(archive, path, strlen(path));
	archive_entry_free(entry);
}

static struct td_error *cook(struct td_bytes recipe, struct td_writer *out)
{
	static const int formats[] = { ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED,
				       ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FORMAT_ZIP };
	static const int filters[] = { ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP,
				       ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_BZIP2 };
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strndup((const char *)recipe.data + 1, recipe.size - 1));
	char *rest = text;
	struct archive *archive = archive_write_new();
	archive_write_set_format(archive, formats[*strsep(&rest, "\n") & 3]);
	archive_write_add_filter(archive, filters[*(strsep(&rest, "\n") ?: "") & 3]);
	archive_write_set_bytes_per_block(archive, 0);
	archive_write_set_options(archive, "gzip:!timestamp");
	archive_write_open(archive, out, NULL, take, NULL);
	for (char *line; (line = strsep(&rest, "\n"));)
		if (line[0] && line[1] && line[1] != '>')
			add_member(archive, line[0], line + 1);
	archive_write_free(archive);
	return td_writer_finish(out);
}

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	TD_AUTO_WRITER struct td_writer recipe = { 0 };
	td_writef(&recipe, "\n%lu\n%lu\nda\nfa/b\nf./c//d\nsa/e>../c/d\nhf>a/b\nsg>a\n", number % 4,
		  number < 8 ? 0 : number / 3 % 4);
	if (number >= 4)
		return cook(fuzz_written(&recipe), out);
	td_write(out, recipe.data, recipe.size);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	if (!input.size || input.data[0] != '\n')
		return fuzz_unpack(input);
	TD_AUTO_WRITER struct td_writer archive = { 0 };
	TD_TRY(cook(input, &archive));
	return fuzz_unpack(fuzz_written(&archive));
}
