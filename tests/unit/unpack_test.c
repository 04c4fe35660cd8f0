// An upload yields exactly the files that were packed, or an error.
#include "tests/unit/kit/check.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "base/writer.h"
#include "trace/bundle/unpack/unpack.h"

#define BOUNDARY "--edge"
#define MAX_FILES 5

// In place of one of libarchive's formats.
enum { FORM };
static const int formats[] = { FORM, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, ARCHIVE_FORMAT_TAR_GNUTAR,
			       ARCHIVE_FORMAT_ZIP };
static const int filters[] = { ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_XZ,
			       ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_BZIP2 };
static const struct td_spool_limits roomy = { 1 << 30, 1000 };

// Lists of these end with all zeroes.
struct file {
	const char *name, *data;
	size_t size;
	const char *symlink, *hard_link;
};

static la_ssize_t append(struct archive *archive, void *out, const void *data, size_t size)
{
	(void)archive;
	td_write(out, data, size);
	return (la_ssize_t)size;
}

static struct td_writer pack(int format, int filter, const struct file *files)
{
	struct td_writer out = { 0 };
	struct archive *archive = archive_write_new();
	assert_int_equal(archive_write_set_format(archive, format), ARCHIVE_OK);
	assert_int_equal(archive_write_add_filter(archive, filter), ARCHIVE_OK);
	archive_write_set_filter_option(archive, NULL, "compression-level", "1");
	archive_write_set_bytes_in_last_block(archive, 1);
	assert_int_equal(archive_write_open(archive, &out, NULL, append, NULL), ARCHIVE_OK);
	for (const struct file *file = files; file->name; file++) {
		struct archive_entry *entry = archive_entry_new();
		archive_entry_set_pathname(entry, file->name);
		archive_entry_set_mode(entry, (file->symlink ? AE_IFLNK : AE_IFREG) | 0644);
		archive_entry_set_symlink(entry, file->symlink);
		archive_entry_set_hardlink(entry, file->hard_link);
		archive_entry_set_size(entry, (la_int64_t)file->size);
		assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
		if (file->size)
			assert_int_equal(archive_write_data(archive, file->data, file->size),
					 file->size);
		archive_entry_free(entry);
	}
	assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
	return out;
}

static struct td_writer make_upload(int format, int filter, const struct file *files)
{
	TD_AUTO_WRITER struct td_writer plain = { 0 };
	if (format == FORM) {
		for (const struct file *file = files; file->name; file++) {
			td_writef(
				&plain,
				BOUNDARY
				"\r\nContent-Disposition: form-data; name=f; filename=\"%s\"\r\n\r\n",
				file->name);
			td_write(&plain, file->data, file->size);
			td_write_text(&plain, "\r\n");
		}
		td_write_text(&plain, BOUNDARY "--\r\n");
	} else {
		plain = pack(format, ARCHIVE_FILTER_NONE, files);
	}
	return pack(ARCHIVE_FORMAT_RAW, filter,
		    (struct file[]){ { "upload", plain.data, plain.size }, { 0 } });
}

struct result {
	char folder[32];
	int folder_fd;
	struct td_unpacked unpacked;
	struct td_warnings warnings;
};

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static void result_deinit(struct result *result)
{
	td_unpacked_deinit(&result->unpacked);
	td_warnings_deinit(&result->warnings);
	td_closep(&result->folder_fd);
	assert_int_equal(nftw(result->folder, remove_one, 2, FTW_DEPTH | FTW_PHYS), 0);
}

static struct td_error *refuse_bare_file(struct td_bytes head)
{
	(void)head;
	return td_error_new(TD_UNRECOGNISED, "a bare file");
}

static struct td_error *unpack(const struct td_writer *upload, struct td_spool_limits limits,
			       struct result *result)
{
	*result = (struct result){ "/tmp/unpack-test-XXXXXX" };
	assert_non_null(mkdtemp(result->folder));
	result->folder_fd = open(result->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	TD_AUTO_CLOSE int fd = memfd_create("upload", MFD_CLOEXEC);
	assert_ok(td_write_all(fd, upload->data, upload->size));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	const struct td_unpack_options options = { limits, refuse_bare_file };
	return td_unpack(fd, result->folder_fd, &options, &result->warnings, &result->unpacked);
}

static void assert_holds(struct result *result, const struct file *files)
{
	const struct td_files spool = td_files_in_folder(&result->folder_fd);
	size_t count = 0;
	for (const struct file *file = files; file->name; file++, count++) {
		struct td_match match;
		assert_ok(td_listing_match(&result->unpacked.listing, "", file->name, &match));
		assert_int_equal(match.quality, TD_EXACT);
		TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
		assert_ok(td_files_map(&spool, match.entry->key, &bytes));
		assert_int_equal(bytes.size, file->size);
		assert_memory_equal(bytes.data, file->data, file->size);
	}
	assert_int_equal(result->unpacked.listing.entries.count, count);
}

static void assert_unpacks_to(const struct td_writer *upload, const struct file *files,
			      const char *warning)
{
	TD_CLEANUP(result_deinit) struct result result;
	assert_ok(unpack(upload, roomy, &result));
	assert_holds(&result, files);
	assert_int_equal(result.warnings.list.count, warning != NULL);
	if (warning)
		assert_string_equal(result.warnings.list.items[0].code, warning);
}

static void assert_refused(const struct td_writer *upload, struct td_spool_limits limits,
			   enum td_code code, const char *text)
{
	TD_CLEANUP(result_deinit) struct result result;
	assert_fails(unpack(upload, limits, &result), code, text);
}

// Damage may hit what does not matter, such as a date, but must never change the files.
static void assert_refused_or_intact(const struct td_writer *upload, const struct file *files)
{
	TD_CLEANUP(result_deinit) struct result result;
	TD_CLEANUP(td_error_freep) struct td_error *err = unpack(upload, roomy, &result);
	if (err)
		assert_true(err->code == TD_INVALID || err->code == TD_UNRECOGNISED);
	else
		assert_holds(&result, files);
}

// The files are pieces of `noise`, which is full of what nearly is a form's delimiter.
static void random_files(uint64_t *seed, struct td_writer *noise, struct file *files)
{
	static const char *const names[MAX_FILES] = { "trace.json", "run 7/1.pt", "a/b/c/libm.so.6",
						      "-", "x;y=z" };
	size_t largest = (size_t)1 << random_below(seed, 20);
	do {
		td_write(noise, "\r\n" BOUNDARY, random_below(seed, sizeof(BOUNDARY) + 1));
		td_write_char(noise, (char)random_below(seed, 'a'));
	} while (noise->size < 2 * largest);
	assert_ok(td_writer_finish(noise));
	for (uint64_t i = 0, count = 1 + random_below(seed, MAX_FILES); i < count; i++)
		files[i] = (struct file){ names[i], noise->data + random_below(seed, largest),
					  random_below(seed, largest) };
}

static void random_uploads_arrive_whole_or_not_at_all(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 5 * TD_COUNT(formats) * TD_COUNT(filters); round++) {
		uint64_t seed = round;
		int format = formats[round % TD_COUNT(formats)];
		int filter = filters[round / TD_COUNT(formats) % TD_COUNT(filters)];
		TD_AUTO_WRITER struct td_writer noise = { 0 };
		struct file files[MAX_FILES + 1] = { 0 };
		random_files(&seed, &noise, files);
		TD_AUTO_WRITER struct td_writer upload = make_upload(format, filter, files);
		assert_unpacks_to(&upload, files, NULL);

		struct td_writer cut = { upload.data, random_below(&seed, upload.size) };
		assert_refused_or_intact(&cut, files);
		// These always have a checksum over all of their content.
		if (filter != ARCHIVE_FILTER_NONE && filter != ARCHIVE_FILTER_ZSTD) {
			upload.data[random_below(&seed, upload.size)] ^= 0x10;
			assert_refused_or_intact(&upload, files);
		}
	}
}

static const struct file two_files[] = { { "a", "first", 5 }, { "b", "second", 6 }, { 0 } };

static void a_tar_cut_between_members_is_refused(void **state)
{
	(void)state;
	TD_AUTO_WRITER
	struct td_writer tar = make_upload(ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_NONE, two_files);
	tar.size = 1024;
	assert_refused(&tar, roomy, TD_INVALID, "cut short");
}

static void members_end_up_as_extracting_would_leave_them(void **state)
{
	(void)state;
	static const struct {
		struct file packed[4], unpacked[4];
		const char *warning;
	} cases[] = {
		{ { { "d/l", .symlink = "../f" }, { "f", "x", 1 }, { "h", .hard_link = "./f" } },
		  { { "d/l", "x", 1 }, { "f", "x", 1 }, { "h", "x", 1 } } },
		{ { { "../../up", "x", 1 }, { "/top", "y", 1 }, { "._top", "z", 1 } },
		  { { "up", "x", 1 }, { "top", "y", 1 } } },
		{ { { "f", "old", 3 }, { "./f", "new", 3 } },
		  { { "f", "new", 3 } },
		  "duplicate-name" },
		{ { { "l", .symlink = "/proc/self/exe" } }, { { 0 } }, "skipped-link" },
		{ { { "a", .symlink = "b" }, { "b", .symlink = "a" } }, { { 0 } }, "skipped-link" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_WRITER struct td_writer tar =
			make_upload(ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_NONE, cases[i].packed);
		assert_unpacks_to(&tar, cases[i].unpacked, cases[i].warning);
	}
}

static void an_archive_alone_in_a_form_or_archive_is_opened(void **state)
{
	(void)state;
	TD_AUTO_WRITER
	struct td_writer inner = make_upload(ARCHIVE_FORMAT_TAR, ARCHIVE_FILTER_GZIP, two_files);
	const struct file wrapped[] = { { "run.tgz", inner.data, inner.size }, { 0 } };
	for (size_t i = 0; i < TD_COUNT(formats); i++) {
		TD_AUTO_WRITER
		struct td_writer outer = make_upload(formats[i], ARCHIVE_FILTER_NONE, wrapped);
		assert_unpacks_to(&outer, two_files, NULL);
	}
}

static void limits_are_exact_and_name_their_option(void **state)
{
	(void)state;
	for (size_t i = 0; i < TD_COUNT(formats); i++) {
		TD_AUTO_WRITER
		struct td_writer upload = make_upload(formats[i], ARCHIVE_FILTER_ZSTD, two_files);
		TD_CLEANUP(result_deinit) struct result result;
		assert_ok(unpack(&upload, (struct td_spool_limits){ 11, 2 }, &result));
		assert_refused(&upload, (struct td_spool_limits){ 10, 2 }, TD_TOO_LARGE,
			       "--max-upload");
		assert_refused(&upload, (struct td_spool_limits){ 11, 1 }, TD_TOO_LARGE,
			       "--max-files");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_uploads_arrive_whole_or_not_at_all),
		cmocka_unit_test(a_tar_cut_between_members_is_refused),
		cmocka_unit_test(members_end_up_as_extracting_would_leave_them),
		cmocka_unit_test(an_archive_alone_in_a_form_or_archive_is_opened),
		cmocka_unit_test(limits_are_exact_and_name_their_option),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
