#include "collector/project/sources.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "collector/modules.h"
#include "collector/project/locate.h"
#include "collector/project/project.h"
#include "collector/project/ran.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/packed_elf.h"

// An own module with debug information.
struct built {
	uint32_t module;
	struct td_elf *dwarf;
	struct timespec time;
	struct td_named_files files;
};

struct keeper {
	const struct td_tree *tree;
	const char *folder;
	struct td_bundle *bundle;
	struct td_own_rule rule;
	TD_VEC(struct built) modules;
	struct td_supplements supplements;
	struct td_ran_code ran;
	struct td_names taken; // the paths that were kept or left out
	uint64_t kept_bytes;
	size_t left_out;
};

static void keeper_deinit(struct keeper *keeper)
{
	td_vec_each (built, &keeper->modules) {
		td_elf_closep(&built->dwarf);
		td_named_files_deinit(&built->files);
	}
	td_vec_free(&keeper->modules);
	td_supplements_deinit(&keeper->supplements);
	td_ran_code_deinit(&keeper->ran);
	td_names_deinit(&keeper->taken);
}

static struct td_error *add_module(struct keeper *keeper, uint32_t number)
{
	const struct td_module *module = &keeper->bundle->modules.items[number];
	struct stat status;
	if (!module->file || td_own_rule_module(&keeper->rule, module->system_path) == TD_FOREIGN ||
	    stat(module->file, &status) < 0)
		return NULL;
	TD_CLEANUP(td_elf_closep)
	struct td_elf *elf = td_module_open(module->debug_file ?: module->file, NULL);
	if (elf && !elf->has_debug_info && !elf->has_go_table) {
		TD_CLEANUP(td_elf_closep) struct td_elf *stripped = TD_TAKE(elf);
		td_error_free(td_elf_open_embedded(stripped, &elf));
	}
	if (!elf || !(elf->has_debug_info || elf->has_go_table))
		return NULL;
	TD_TRY(td_vec_push(&keeper->modules, (struct built){ number, .time = status.st_mtim }));
	td_vec_last(&keeper->modules)->dwarf = TD_TAKE(elf);
	return NULL;
}

static void drop_foreign(struct td_own_rule rule, struct td_named_files *files)
{
	td_vec_each (file, &files->list)
		td_own_rule_learn(&rule, file->path);
	size_t kept = 0;
	td_vec_each (file, &files->list) {
		enum td_ownership ownership = td_own_rule_file(&rule, file->path);
		file->is_declared_own = ownership == TD_DECLARED_OWN;
		if (ownership != TD_FOREIGN)
			files->list.items[kept++] = *file;
	}
	files->list.count = kept;
}

static struct td_error *find_files(struct keeper *keeper, struct built *built)
{
	// The index warns of DWARF that cannot be read.
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		td_named_files_read(built->dwarf, &keeper->supplements,
				    &keeper->ran.modules.items[built->module], &built->files);
	if (err && err->code != TD_INVALID)
		return TD_TAKE(err);
	drop_foreign(keeper->rule, &built->files);
	return td_named_files_locate(&built->files, keeper->tree);
}

// A checksum outweighs the times, which a checkout or a copy changes.
static enum td_staleness judge(const struct built *built, const struct td_named_file *file,
			       struct td_bytes text, struct timespec written)
{
	unsigned char md5[TD_MD5_BYTES];
	if (file->has_md5 && td_md5(text.data, text.size, md5))
		return memcmp(md5, file->md5, sizeof(md5)) == 0 ? TD_SOURCE_FRESH :
								  TD_SOURCE_DIFFERS;
	int order = TD_COMPARE(written.tv_sec, built->time.tv_sec) ?:
			    TD_COMPARE(written.tv_nsec, built->time.tv_nsec);
	return order > 0 ? TD_SOURCE_NEWER : TD_SOURCE_FRESH;
}

// A copy, since an editor may change the file before it is sent.
static struct td_error *attach(struct keeper *keeper, const char *name, struct td_bytes text,
			       enum td_staleness staleness)
{
	__auto_type sources = &keeper->bundle->attachments.sources;
	TD_AUTO_FREE char *path = NULL, *copy = NULL;
	TD_TRY_ALLOC(path, strdup(name));
	TD_TRY_ALLOC(copy, td_format("%s/source-%zu", keeper->folder, sources->count));
	TD_AUTO_CLOSE int fd = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0)
		return td_error_os("cannot write %s", copy);
	TD_TRY(td_write_all(fd, text.data, text.size));
	keeper->kept_bytes += text.size;
	return td_vec_push(sources,
			   (struct td_source_file){ TD_TAKE(path), TD_TAKE(copy), staleness });
}

// A description could hold no other.
static bool is_fit_name(const char *path)
{
	return td_is_utf8(path) && strlen(path) <= TD_MAX_PATH_BYTES;
}

static struct td_error *keep_file(struct keeper *keeper, const struct built *built,
				  const struct td_named_file *file)
{
	if (!file->real_path || td_names_find(&keeper->taken, file->path) != TD_NONE)
		return NULL;
	TD_TRY(td_names_intern(&keeper->taken, file->path, &(uint32_t){ 0 }));
	TD_AUTO_CLOSE int fd =
		open(file->real_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !is_fit_name(file->path))
		return NULL;
	size_t size = (size_t)status.st_size;
	if (size > TD_MAX_SOURCE_BYTES || size > TD_MAX_KEPT_SOURCE_BYTES - keeper->kept_bytes ||
	    keeper->bundle->attachments.sources.count == TD_MAX_KEPT_SOURCES) {
		keeper->left_out++;
		return NULL;
	}
	TD_AUTO_FREE uint8_t *data = NULL;
	TD_TRY_ALLOC(data, malloc(size + 1));
	TD_TRY(td_read_all(fd, data, size, &size));
	struct td_bytes text = { data, size };
	return attach(keeper, file->path, text, judge(built, file, text, status.st_mtim));
}

static struct td_error *keep_files(struct keeper *keeper, bool have_run)
{
	td_vec_each (built, &keeper->modules)
		td_vec_each (file, &built->files.list)
			if (file->has_run == have_run)
				TD_TRY(keep_file(keeper, built, file));
	return NULL;
}

static struct td_error *warn_of_limits(const struct keeper *keeper)
{
	if (!keeper->left_out)
		return NULL;
	return td_warn(
		&keeper->bundle->warnings, "source-not-kept",
		"%zu source files were left out, as the limits are %d files, %s in all and %s each; --not-own makes room",
		keeper->left_out, TD_MAX_KEPT_SOURCES,
		td_format_size(TD_MAX_KEPT_SOURCE_BYTES).text,
		td_format_size(TD_MAX_SOURCE_BYTES).text);
}

// Another root would not help with a file that is nowhere on this host.
static struct td_error *warn_of_root(const struct keeper *keeper)
{
	if (keeper->taken.list.count)
		return NULL;
	td_vec_each (built, &keeper->modules)
		td_vec_each (file, &built->files.list)
			if (file->has_run && access(file->path, F_OK) == 0)
				return td_warn(
					&keeper->bundle->warnings, "source-not-kept",
					"no source was kept, as none of the files that ran, such as %.200s, was found below %.200s; give the project's folder as --source-root, or --no-source",
					file->path, keeper->tree->root);
	return NULL;
}

struct td_error *td_sources_keep(const struct td_tree *tree, const char *folder,
				 struct td_bundle *bundle)
{
	TD_CLEANUP(keeper_deinit)
	struct keeper keeper = { tree, folder, bundle, td_own_rule_for(bundle) };
	for (uint32_t i = 0; i < bundle->modules.count; i++)
		TD_TRY(add_module(&keeper, i));
	if (!keeper.modules.count)
		return NULL;
	int here = AT_FDCWD;
	const struct td_files files = td_files_in_folder(&here);
	TD_TRY(td_bundle_open_supplements(bundle, &files, &keeper.supplements));
	TD_TRY(td_ran_code_find(bundle, &keeper.ran));
	td_vec_each (built, &keeper.modules)
		TD_TRY(find_files(&keeper, built));
	TD_TRY(keep_files(&keeper, true));
	if (!keeper.ran.is_complete)
		TD_TRY(keep_files(&keeper, false));
	TD_TRY(warn_of_root(&keeper));
	return warn_of_limits(&keeper);
}
