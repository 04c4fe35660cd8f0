#include "service/input/folder.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "service/input/gather.h"

#define BLOCK_BYTES ((size_t)256 << 10)
#define MAX_OPEN_FOLDERS 16

TD_DEFINE_CLEANUP(DIR, closedir)
TD_DEFINE_CLEANUP(struct archive, archive_read_free)

bool td_is_archive_name(const char *path)
{
	static const char *const suffixes[] = {
		".tar", ".tgz", ".zip", ".gz", ".xz", ".bz2", ".zst"
	};
	for (size_t i = 0; i < TD_COUNT(suffixes); i++)
		if (td_ends_with(path, suffixes[i]))
			return true;
	return td_text_equal(path, "-");
}

struct td_error *td_folder_make_parents(const char *path)
{
	TD_AUTO_FREE char *parent = NULL;
	TD_TRY_ALLOC(parent, strdup(path));
	for (char *c = parent; *c; c++) {
		if (c == parent || *c != '/' || !c[strspn(c, "/")])
			continue;
		*c = '\0';
		if (mkdir(parent, 0777) < 0 && errno != EEXIST)
			return td_error_os("cannot create the folder '%s'", parent);
		*c = '/';
	}
	return NULL;
}

struct td_error *td_folder_check_holds(const char *folder, const char *path)
{
	TD_AUTO_FREE char *home = NULL;
	TD_TRY(td_real_folder_of(folder, &home));
	TD_AUTO_FREE char *real = realpath(path, NULL);
	if (!real)
		return td_error_os("cannot read '%s'", path);
	if (!td_starts_with(real, home))
		return td_error_new(
			TD_INVALID,
			"'%s' leads out of the recording's folder, to '%s'; if that belongs to the recording, copy it in",
			path, real);
	return NULL;
}

struct td_error *td_folder_claim(const char *path, bool *ret_created)
{
	TD_TRY(td_folder_make_parents(path));
	bool created = mkdir(path, 0777) == 0;
	TD_CLEANUP(closedirp) DIR *folder = created || errno == EEXIST ? opendir(path) : NULL;
	if (!folder)
		return td_error_os("cannot create the folder '%s'", path);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (!td_text_equal(entry->d_name, ".") && !td_text_equal(entry->d_name, ".."))
			return td_error_new(TD_CONFLICT, "'%s' is not empty: name a new folder",
					    path);
	*ret_created = created;
	return NULL;
}

static int remove_below_top(const char *path, const struct stat *status, int type,
			    struct FTW *place)
{
	(void)status, (void)type;
	if (place->level)
		remove(path);
	return 0;
}

void td_folder_clear(const char *path)
{
	TD_AUTO_FREE char *top = realpath(path, NULL);
	if (top)
		nftw(top, remove_below_top, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void td_folder_remove(const char *path)
{
	td_folder_clear(path);
	rmdir(path);
}

struct td_error *td_scratch_new(char **ret)
{
	const char *parent = td_temporary_folder();
	TD_AUTO_FREE char *top = realpath(parent, NULL);
	TD_AUTO_FREE char *path = top ? td_format("%s/tracedepot-XXXXXX", top) : NULL;
	if (!path || !mkdtemp(path))
		return td_error_os("cannot create a folder in %s (TMPDIR)", parent);
	*ret = TD_TAKE(path);
	return NULL;
}

void td_scratch_free(char *path)
{
	td_folder_remove(path);
	free(path);
}

static struct td_error *extract_entry(struct archive *archive, struct archive_entry *entry,
				      const char *top)
{
	const char *name = archive_entry_pathname(entry) ?: "";
	mode_t type = archive_entry_filetype(entry);
	if ((type != AE_IFREG && type != AE_IFDIR) || archive_entry_hardlink(entry))
		return td_error_new(TD_INVALID, "'%s' in the archive is not a plain file", name);
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/%s", top, name));
	archive_entry_copy_pathname(entry, path);
	if (archive_read_extract(archive, entry, ARCHIVE_EXTRACT_SECURE_NODOTDOT) != ARCHIVE_OK)
		return td_error_new(TD_INVALID, "cannot unpack '%s': %s", path,
				    archive_error_string(archive) ?: "the archive is cut short");
	return NULL;
}

struct td_error *td_folder_extract(const char *path, int fd)
{
	// The user's own ".." is fine, but would trip the check on the archive's.
	TD_AUTO_FREE char *top = realpath(path, NULL);
	if (!top)
		return td_error_os("cannot open the folder '%s'", path);
	TD_CLEANUP(archive_read_freep) struct archive *archive = NULL;
	TD_TRY_ALLOC(archive, archive_read_new());
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_tar(archive);

	int result = archive_read_open_fd(archive, fd, BLOCK_BYTES);
	while (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
		struct archive_entry *entry;
		// A warning says that a name is not in the locale's encoding; its bytes are kept.
		result = archive_read_next_header(archive, &entry);
		if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
			TD_TRY(extract_entry(archive, entry, top));
	}
	if (result != ARCHIVE_EOF)
		return td_error_new(TD_INVALID, "cannot unpack the archive: %s",
				    archive_error_string(archive) ?: "it is damaged");
	return NULL;
}
