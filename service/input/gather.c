#include "service/input/gather.h"

#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/bundle/binaries.h"
#include "trace/bundle/reader.h"
#include "trace/bundle/resolve.h"
#include "trace/intake/upload.h"

TD_DEFINE_CLEANUP(FTS, fts_close)

struct gatherer {
	struct td_files files;
	struct td_listing listing;
	const char *description; // its path on this machine
	const char *origin;	 // and in the listing
	struct td_bytes text;
	struct td_map foreign; // hashes of the system paths that mean another machine's files
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	td_listing_deinit(&gatherer->listing);
	td_file_unmap(&gatherer->text);
	td_map_free(&gatherer->foreign);
}

// Gives the key of a readable regular file, or NULL.
static char *key_of(const char *path, struct stat *st)
{
	if (stat(path, st) < 0 || !S_ISREG(st->st_mode) || access(path, R_OK) < 0)
		return NULL;
	return realpath(path, NULL);
}

static struct td_error *list_file(struct td_listing *listing, const char *path, const char *name)
{
	struct stat st;
	TD_AUTO_FREE char *key = key_of(path, &st);
	return key ? td_listing_add(listing, name, key, (uint64_t)st.st_size) : NULL;
}

// `root` ends in a slash.
static struct td_error *list_folder(struct td_listing *listing, char *root)
{
	TD_CLEANUP(fts_closep) FTS *walk = fts_open((char *[]){ root, NULL }, FTS_LOGICAL, NULL);
	if (!walk)
		return td_error_os("cannot read the folder '%s'", root);
	const uint64_t max_files = td_upload_defaults().max_files;
	uint64_t seen = 0;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_DNR && entry->fts_level == FTS_ROOTLEVEL)
			return td_error_new(TD_BAD_ARGUMENT, "cannot read the folder '%s': %s",
					    root, strerror(entry->fts_errno));
		if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_info != FTS_DP &&
		    ++seen > max_files)
			return td_error_new(
				TD_TOO_LARGE,
				"'%s' holds more than %" PRIu64
				" files; name the description or the recording instead of its folder",
				root, max_files);
		if (entry->fts_info == FTS_F)
			TD_TRY(list_file(listing, entry->fts_path, entry->fts_path + strlen(root)));
	}
	td_listing_sort(listing);
	return NULL;
}

static struct td_error *find_in_folder(struct gatherer *gatherer, const char *path,
				       const char *wanted, struct td_warnings *warnings,
				       struct td_local_recording *ret)
{
	TD_AUTO_FREE char *root = NULL;
	TD_TRY_ALLOC(root, td_format("%s%s", path, td_ends_with(path, "/") ? "" : "/"));
	TD_TRY(list_folder(&gatherer->listing, root));
	struct td_choice choice;
	TD_TRY(td_choose(&gatherer->listing, &gatherer->files, wanted,
			 td_upload_defaults().max_description_bytes, warnings, &choice));
	gatherer->origin = choice.entry->path;
	ret->kind = choice.kind;
	TD_TRY_ALLOC(ret->path,
		     td_format("%s%.*s", root, (int)choice.name_length, choice.entry->path));
	// A listing's paths are cleaned, so an odd name may lead nowhere.
	if (access(ret->path, F_OK) == 0 || choice.kind == TD_CHOICE_TRACEFS)
		return NULL;
	free(ret->path);
	TD_TRY_ALLOC(ret->path, strdup(choice.entry->key));
	return NULL;
}

static char *beside_description(const struct gatherer *gatherer, const char *path)
{
	int folder = *path == '/' ? 0 : (int)td_path_folder_length(gatherer->description);
	return td_format("%.*s%s", folder, gatherer->description, path);
}

static struct td_error *list_tails(struct gatherer *gatherer, const char *path)
{
	if (!path || strlen(path) > TD_MAX_PATH_BYTES)
		return NULL;
	TD_AUTO_FREE char *clean = NULL;
	TD_TRY_ALLOC(clean, td_path_clean("", path, NULL));
	for (const char *tail = clean; *tail;) {
		TD_AUTO_FREE char *candidate = NULL;
		TD_TRY_ALLOC(candidate, beside_description(gatherer, tail));
		TD_TRY(list_file(&gatherer->listing, candidate, tail));
		tail = strchrnul(tail, '/');
		tail += *tail == '/';
	}
	return NULL;
}

// A description may lie in a home folder, so only the places that its paths could mean are listed.
static struct td_error *list_named(struct gatherer *gatherer, const struct td_reader *reader)
{
	td_vec_each (use, &reader->data_uses)
		TD_TRY(list_tails(gatherer, *use->file));
	td_vec_each (module, &reader->bundle.modules) {
		TD_TRY(list_tails(gatherer, module->file ? module->file : module->system_path));
		TD_TRY(list_tails(gatherer, module->debug_file));
	}
	td_vec_each (supplement, &reader->bundle.supplements)
		TD_TRY(list_tails(gatherer, supplement->debug_file));
	td_listing_sort(&gatherer->listing);
	return NULL;
}

// The trace may come from another machine. This one's file at a system path is used if it is the
// right build or, where no build is named, if the bundle has no copy.
static struct td_error *is_foreign(struct gatherer *gatherer, struct td_binaries *binaries,
				   const struct td_module *module, bool *ret)
{
	if (!module->build_id) {
		struct td_match match;
		TD_TRY(td_listing_match(&gatherer->listing, gatherer->origin, module->system_path,
					&match));
		*ret = match.entry;
		return NULL;
	}
	struct stat st;
	TD_AUTO_FREE char *key = key_of(module->system_path, &st);
	const struct td_binary *binary = NULL;
	if (key)
		TD_TRY(td_binaries_inspect(binaries, key, &binary));
	*ret = binary && !td_text_equal(binary->build_id, module->build_id);
	return NULL;
}

static struct td_error *survey(struct gatherer *gatherer, bool is_folder)
{
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { 0 };
	TD_TRY(td_reader_read(&reader, gatherer->text));
	if (!is_folder)
		TD_TRY(list_named(gatherer, &reader));
	TD_CLEANUP(td_binaries_deinit)
	struct td_binaries binaries = { &gatherer->listing, &gatherer->files };
	td_vec_each (module, &reader.bundle.modules) {
		const char *path = module->system_path;
		bool foreign = false;
		if (!module->file && path && *path == '/')
			TD_TRY(is_foreign(gatherer, &binaries, module, &foreign));
		if (foreign)
			TD_TRY(td_map_put(&gatherer->foreign, td_map_hash(path, strlen(path)), 0));
	}
	return NULL;
}

static struct td_error *follow(void *context, const char *path, char **ret_key)
{
	const struct gatherer *gatherer = context;
	TD_AUTO_FREE char *full = NULL;
	TD_TRY_ALLOC(full, beside_description(gatherer, path));
	bool foreign = td_map_get(&gatherer->foreign, td_map_hash(path, strlen(path))) != TD_NONE;
	struct stat st;
	*ret_key = foreign ? NULL : key_of(full, &st);
	return NULL;
}

struct td_error *td_real_folder_of(const char *path, char **ret)
{
	TD_AUTO_FREE char *folder = NULL;
	TD_TRY_ALLOC(folder, td_format("%.*s.", (int)td_path_folder_length(path), path));
	TD_AUTO_FREE char *real = realpath(folder, NULL);
	if (!real)
		return td_error_os("cannot find the folder of '%s'", path);
	TD_TRY_ALLOC(*ret, td_format("%s%s", real, td_ends_with(real, "/") ? "" : "/"));
	return NULL;
}

struct td_error *td_gather(const char *path, const char *description, struct td_warnings *warnings,
			   struct td_local_recording *ret_recording, struct td_bundle *ret)
{
	struct stat st;
	if (stat(path, &st) < 0)
		return td_error_os("cannot open '%s'", path);
	int cwd = AT_FDCWD;
	TD_CLEANUP(gatherer_deinit)
	struct gatherer gatherer = { .files = td_files_in_folder(&cwd), .origin = "" };
	if (S_ISDIR(st.st_mode))
		TD_TRY(find_in_folder(&gatherer, path, description, warnings, ret_recording));
	else if (S_ISREG(st.st_mode))
		TD_TRY_ALLOC(ret_recording->path, strdup(path));
	else
		return td_error_new(TD_BAD_ARGUMENT, "'%s' is neither a file nor a folder", path);
	if (ret_recording->kind != TD_CHOICE_BUNDLE)
		return NULL;

	gatherer.description = ret_recording->path;
	TD_TRY(td_files_map(&gatherer.files, gatherer.description, &gatherer.text));
	const uint64_t max_bytes = td_upload_defaults().max_description_bytes;
	if (gatherer.text.size > max_bytes)
		return td_error_new(TD_TOO_LARGE, "the description '%s' is larger than %s",
				    gatherer.description, td_format_size(max_bytes).text);
	TD_TRY(survey(&gatherer, S_ISDIR(st.st_mode)));
	TD_AUTO_FREE char *home = NULL;
	TD_TRY(td_real_folder_of(gatherer.description, &home));
	const struct td_resolve_options options = { .listing = &gatherer.listing,
						    .files = &gatherer.files,
						    .origin = gatherer.origin,
						    .follow = follow,
						    .context = &gatherer,
						    .home = home };
	return td_resolve(gatherer.text, &options, warnings, ret);
}

void td_local_recording_deinit(struct td_local_recording *recording)
{
	free(recording->path);
}
