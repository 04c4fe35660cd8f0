#include "service/gdb/files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "api/http/asset.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "service/input/folder.h"

#define KEPT_SECONDS (30L * 24 * 60 * 60)
#define KEY_DIGITS 16
#define MAX_NAME_BYTES 200
// Relative paths begin this far down, since some lead upwards.
#define RELATIVE_START "_/_/_/"

struct fetch {
	struct td_gdb_session *session;
	char *cache;
	char *stage; // becomes the program's folder
};

static void fetch_deinit(struct fetch *fetch)
{
	if (fetch->stage)
		td_folder_remove(fetch->stage);
	free(fetch->stage);
	free(fetch->cache);
}

char *td_gdb_module_path(const char *folder, struct json_object *program, size_t place)
{
	struct json_object *modules = td_get_member(program, "modules", json_type_array);
	const char *path = td_get_string(json_object_array_get_idx(modules, place), "systemPath");
	char name[MAX_NAME_BYTES];
	snprintf(name, sizeof(name), "%s", *td_base_name(path ?: "") ? td_base_name(path) : "_");
	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && (c == name || !strchr(".+-", *c)))
			*c = '_';
	return td_format("%s/modules/%zu/%s", folder, place, name);
}

struct download {
	int fd;
	struct td_hash *hash;
};

static struct td_error *take_bytes(void *context, const void *data, size_t size)
{
	struct download *download = context;
	td_hash_update(download->hash, data, size);
	return td_write_all(download->fd, data, size);
}

static struct td_error *download(struct fetch *fetch, const char *sha256, const char *path)
{
	struct td_remote_trace *remote = &fetch->session->remote;
	TD_AUTO_FREE char *part = NULL, *target = NULL;
	TD_TRY_ALLOC(part, td_format("%s/download", fetch->stage));
	TD_TRY_ALLOC(target, td_format(TD_TRACES_PATH "/%s/debugger/files/%s", remote->id, sha256));
	TD_AUTO_CLOSE int fd = open(part, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	if (fd < 0)
		return td_error_os("cannot create '%s'", part);
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	TD_AUTO_WRITER struct td_writer out = { .sink = take_bytes,
						.context = &(struct download){ fd, hash } };
	TD_TRY(td_client_call(remote->client, &(struct td_call){ .target = target }, &out));
	if (!td_text_equal(td_hash_finish(hash).hex, sha256))
		return td_error_new(TD_INVALID, "the file %s was damaged on its way", sha256);
	// GDB warns of a source file that is newer than its program.
	const struct timespec times[2] = { { 1 }, { 1 } };
	if (futimens(fd, times) < 0 || fdatasync(fd) < 0 || close(td_take_fd(&fd)) < 0 ||
	    rename(part, path) < 0)
		return td_error_os("cannot write '%s'", path);
	return NULL;
}

// A name that is too long or that another file has taken costs only that file.
static bool is_bad_name(void)
{
	return errno == EEXIST || errno == ENOTDIR || errno == ENAMETOOLONG;
}

// `file` has a "sha256". Without one, only the folders of `path` are made.
static struct td_error *place(struct fetch *fetch, struct json_object *file, const char *path)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_folder_make_parents(path);
	if (err || !file)
		return err && !is_bad_name() ? TD_TAKE(err) : NULL;
	struct td_digest digest;
	if (!td_digest_parse(td_get_string(file, "sha256"), &digest))
		return td_client_not_tracedepot(fetch->session->remote.client, TD_INVALID,
						"a file without a SHA-256");
	TD_AUTO_FREE char *stored = NULL;
	TD_TRY_ALLOC(stored, td_format("%s/files/%s", fetch->cache, digest.hex));
	if (access(stored, F_OK) < 0)
		TD_TRY(download(fetch, digest.hex, stored));
	if (link(stored, path) < 0 && !is_bad_name())
		return td_error_os("cannot create '%s'", path);
	return NULL;
}

static bool stays_within(const char *path)
{
	for (long depth = 0; *path; path += strspn(path, "/")) {
		size_t length = strcspn(path, "/");
		if (length == 2 && td_starts_with(path, ".."))
			depth--;
		else if (length > (*path == '.'))
			depth++;
		if (depth < 0)
			return false;
		path += length;
	}
	return true;
}

// `name` is the trace's. It is left out if it would lead out of `part`.
static struct td_error *place_within(struct fetch *fetch, struct json_object *file,
				     const char *part, const char *start, const char *name)
{
	TD_AUTO_FREE char *inner = NULL, *path = NULL;
	TD_TRY_ALLOC(inner, td_format("%s%s%s", start, name, file ? "" : "/."));
	TD_TRY_ALLOC(path, td_format("%s/%s/%s", fetch->stage, part, inner));
	return stays_within(inner) ? place(fetch, file, path) : NULL;
}

static struct td_error *place_source(struct fetch *fetch, struct json_object *file,
				     const char *name)
{
	return *name == '/' ? place_within(fetch, file, "source", "", name) :
			      place_within(fetch, file, "relative", RELATIVE_START, name);
}

static struct td_error *place_module(struct fetch *fetch, struct json_object *module, size_t number)
{
	TD_AUTO_FREE char *path = NULL, *package = NULL;
	TD_TRY_ALLOC(path, td_gdb_module_path(fetch->stage, fetch->session->program, number));
	TD_TRY_ALLOC(package, td_format("%s.dwp", path));
	TD_TRY(place(fetch, module, path));
	td_gdb_each (file, module, "debugFiles") {
		const char *id = td_get_string(file, "buildId") ?: "";
		TD_AUTO_FREE char *name = NULL;
		TD_TRY_ALLOC(name, td_format("%.2s/%s.debug", id, id + strnlen(id, 2)));
		TD_TRY(place_within(fetch, file, "debug", ".build-id/", name));
	}
	td_gdb_each (file, module, "splitFiles") {
		const char *name = td_get_string(file, "name");
		if (!name)
			TD_TRY(place(fetch, file, package));
		else if (td_ends_with(name, ".dwo"))
			TD_TRY(place_within(fetch, file, "debug", "", name));
	}
	return NULL;
}

static struct td_error *write_script(struct fetch *fetch, const struct td_asset *script)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" TD_GDB_SCRIPT, fetch->stage));
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	if (fd < 0)
		return td_error_os("cannot create '%s'", path);
	TD_TRY(td_write_all(fd, script->begin, (size_t)(script->end - script->begin)));
	if (fdatasync(fd) < 0 || close(td_take_fd(&fd)) < 0)
		return td_error_os("cannot write '%s'", path);
	return NULL;
}

static struct td_error *fill_folder(struct fetch *fetch, const struct td_asset *script)
{
	struct td_gdb_session *session = fetch->session;
	TD_AUTO_FREE char *stage = NULL;
	TD_TRY_ALLOC(stage, td_format("%s.XXXXXX", session->folder));
	if (!mkdtemp(stage))
		return td_error_os("cannot create the folder '%s'", stage);
	fetch->stage = TD_TAKE(stage);
	TD_TRY(write_script(fetch, script));
	td_gdb_each (module, session->program, "modules")
		TD_TRY(place_module(fetch, module, module_place));
	td_gdb_each (source, session->program, "sources")
		TD_TRY(place_source(fetch, source, td_get_string(source, "path") ?: ""));
	// GDB follows a name such as "../src/a.c" from the folder in which it was compiled.
	td_gdb_each (folder, session->program, "buildFolders")
		if (td_get_length(td_get_member(session->program, "sources", json_type_array)))
			TD_TRY(place_source(fetch, NULL, json_object_get_string(folder) ?: ""));
	// Another session may have been quicker.
	if (rename(fetch->stage, session->folder) < 0 && errno != ENOTEMPTY)
		return td_error_os("cannot create the folder '%s'", session->folder);
	return NULL;
}

// A folder's time is that of its last use. A file is in use while a folder links to it.
static void prune(const char *cache, const char *part)
{
	TD_AUTO_FREE char *home = td_format("%s/%s", cache, part);
	DIR *folder = home ? opendir(home) : NULL;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		TD_AUTO_FREE char *path = td_format("%s/%s", home, entry->d_name);
		struct stat status;
		if (*entry->d_name == '.' || !path || lstat(path, &status) < 0)
			continue;
		if (S_ISDIR(status.st_mode) && time(NULL) - status.st_mtime > KEPT_SECONDS)
			td_folder_remove(path);
		else if (status.st_nlink == 1 && time(NULL) - status.st_ctime > KEPT_SECONDS)
			unlink(path);
	}
	if (folder)
		closedir(folder);
}

static struct td_error *open_cache(struct fetch *fetch)
{
	const char *base = getenv("XDG_CACHE_HOME"), *below = "";
	if (!base || *base != '/') {
		base = getenv("HOME");
		below = "/.cache";
	}
	if (!base || *base != '/')
		return td_error_new(TD_BAD_ARGUMENT,
				    "set HOME or XDG_CACHE_HOME: GDB needs a folder for its files");
	TD_TRY_ALLOC(fetch->cache, td_format("%s%s/tracedepot/gdb", base, below));
	for (const char *const *part = (const char *const[]){ "files", "programs", NULL }; *part;
	     part++) {
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path, td_format("%s/%s", fetch->cache, *part));
		TD_TRY(td_folder_make_parents(path));
		if (mkdir(path, 0700) < 0 && errno != EEXIST)
			return td_error_os("cannot create the folder '%s'", path);
	}
	return NULL;
}

struct td_error *td_gdb_fetch_files(struct td_gdb_session *session)
{
	TD_CLEANUP(fetch_deinit) struct fetch fetch = { session };
	TD_TRY(open_cache(&fetch));
	const struct td_asset *script = td_asset_find("service/gdb/" TD_GDB_SCRIPT);
	const char *listing = json_object_to_json_string(session->program);
	TD_CLEANUP(td_hash_freep) struct td_hash *hash = NULL;
	TD_TRY(td_hash_new(&hash));
	td_hash_update(hash, script->begin, (size_t)(script->end - script->begin));
	td_hash_update(hash, listing, strlen(listing));
	TD_TRY_ALLOC(session->folder, td_format("%s/programs/%.*s", fetch.cache, KEY_DIGITS,
						td_hash_finish(hash).hex));
	if (utimensat(AT_FDCWD, session->folder, NULL, 0) == 0)
		return NULL;
	TD_TRY(fill_folder(&fetch, script));
	prune(fetch.cache, "programs");
	prune(fetch.cache, "files");
	return NULL;
}
