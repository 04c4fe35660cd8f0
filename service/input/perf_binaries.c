#include "service/input/perf_binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "collector/modules.h"
#include "collector/supplements.h"
#include "trace/bundle/unpack/unpack.h"
#include "trace/intake/upload.h"
#include "trace/perf/build_id.h"
#include "trace/perf/kernel.h"

#define PADDED_ID_DIGITS 40

struct search {
	const struct td_perf_places *places;
	char *cache;
	struct utsname machine;
	bool is_same_host, lacks_files;
	size_t unchecked_count;
	const char *first_unchecked;
};

static void search_deinit(struct search *search)
{
	free(search->cache);
}

static bool is_wanted(const struct td_perf_places *places, const struct td_module *module)
{
	return !places->has_kcore ||
	       !(td_perf_is_kernel(module) || td_perf_is_kernel_module(module));
}

static struct td_error *refuse_bare_file(struct td_bytes head)
{
	(void)head;
	return td_error_new(TD_INVALID, "it is not an archive");
}

static struct td_error *unpack_archive(const struct td_perf_places *places, struct td_unpacked *ret)
{
	TD_AUTO_CLOSE int fd = open(places->archive, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? NULL : td_error_os("cannot open it");
	TD_AUTO_CLOSE int spool_fd = open(places->scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (spool_fd < 0)
		return td_error_os("cannot open %s", places->scratch);
	const struct td_upload_options limits = td_upload_defaults();
	const struct td_unpack_options options = { { limits.max_unpacked_bytes, limits.max_files },
						   refuse_bare_file };
	TD_CLEANUP(td_warnings_deinit) struct td_warnings ignored = { 0 };
	return td_unpack(fd, spool_fd, &options, &ignored, ret);
}

static struct td_error *search_archive(const struct td_perf_places *places,
				       struct td_bundle *bundle)
{
	TD_CLEANUP(td_unpacked_deinit) struct td_unpacked unpacked = { 0 };
	TD_TRY(td_error_wrap(unpack_archive(places, &unpacked), "'%s'", places->archive));
	td_vec_each (module, &bundle->modules) {
		if (module->file || !module->build_id || !is_wanted(places, module))
			continue;
		td_vec_each (entry, &unpacked.listing.entries) {
			if (!strstr(entry->path, module->build_id))
				continue;
			TD_TRY(td_module_try_file(module,
						  td_format("%s/%s", places->scratch, entry->key)));
			if (td_ends_with(entry->path, "/debug"))
				TD_TRY(td_module_try_debug_file(
					module, td_format("%s/%s", places->scratch, entry->key)));
		}
	}
	return NULL;
}

// `id` is the name of the entry, which is the file itself before Linux 4.8.
static struct td_error *try_cache(const char *cache, const char *id, struct td_module *module)
{
	static const char *const names[] = { "/elf", "/vdso", "" };
	TD_AUTO_FREE char *entry = NULL;
	TD_TRY_ALLOC(entry, td_format("%s/.build-id/%.2s/%s", cache, id, id + 2));
	for (size_t i = 0; i < TD_COUNT(names); i++)
		TD_TRY(td_module_try_file(module, td_format("%s%s", entry, names[i])));
	return td_module_try_debug_file(module, td_format("%s/debug", entry));
}

static struct td_error *search_cache(const char *cache, struct td_module *module)
{
	char padded[PADDED_ID_DIGITS + 1] = { 0 };
	memset(padded, '0', PADDED_ID_DIGITS);
	memcpy(padded, module->build_id, strnlen(module->build_id, PADDED_ID_DIGITS));
	if (!td_text_equal(padded, module->build_id))
		TD_TRY(try_cache(cache, padded, module));
	return try_cache(cache, module->build_id, module);
}

// As a tree from the root, as a flat folder, or as what `perf archive` packs.
static struct td_error *search_folder(const char *folder, struct td_module *module)
{
	const char *path = td_perf_file_name(module), *id = module->build_id;
	TD_TRY(td_module_try_file(module, td_format("%s/%s", folder, path)));
	if (!id)
		return NULL;
	TD_TRY(td_module_try_file(module, td_format("%s/%s", folder, td_base_name(path))));
	TD_TRY(search_cache(folder, module));
	return td_module_try_debug_file(
		module,
		td_format("%s" TD_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", folder, id, id + 2));
}

static struct td_error *search_for_vmlinux(const char *release, struct td_module *module)
{
	static const char *const paths[][2] = {
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ TD_DEBUG_FOLDER "/boot/vmlinux-", "" },
		{ TD_DEBUG_FOLDER "/lib/modules/", "/vmlinux" },
	};
	for (size_t i = 0; i < TD_COUNT(paths); i++)
		TD_TRY(td_module_try_file(module,
					  td_format("%s%s%s", paths[i][0], release, paths[i][1])));
	return NULL;
}

static struct td_error *find_by_id(struct search *search, struct td_module *module)
{
	const struct td_perf_places *places = search->places;
	td_perf_build_id_trim(module->build_id);
	if (places->symfs)
		TD_TRY(search_folder(places->symfs, module));
	TD_TRY(search_cache(search->cache, module));
	TD_TRY(search_folder(places->beside, module));
	if (td_perf_is_kernel(module))
		TD_TRY(search_for_vmlinux(search->machine.release, module));
	return td_module_locate(module, places->scratch, 0);
}

// Another machine's /bin/sh is not ours, and nothing would show it.
static struct td_error *find_by_path(struct search *search, struct td_module *module)
{
	if (search->places->symfs)
		TD_TRY(search_folder(search->places->symfs, module));
	// perf gives the vDSO no id just when it gives one to all else, but the kernel fixes which
	// it is.
	bool is_vdso = td_text_equal(module->system_path, "[vdso]");
	const char *release = search->places->release;
	if (search->is_same_host &&
	    (!is_vdso || !*release || td_text_equal(release, search->machine.release)))
		TD_TRY(td_module_locate(module, search->places->scratch, 0));
	// The server knows it by its path alone, so it cannot take it from its store.
	free(TD_TAKE(module->build_id));
	if (module->file && !is_vdso && !search->unchecked_count++)
		search->first_unchecked = module->system_path;
	return NULL;
}

struct td_error *td_perf_binaries_gather(struct td_bundle *bundle,
					 const struct td_perf_places *places,
					 struct td_warnings *warnings)
{
	TD_CLEANUP(search_deinit) struct search search = { places };
	const char *cache = getenv("PERF_BUILDID_DIR");
	TD_TRY_ALLOC(search.cache, cache && *cache ? strdup(cache) :
						     td_format("%s/.debug", getenv("HOME") ?: "."));
	if (uname(&search.machine) < 0)
		return td_error_os("cannot name this machine");
	search.is_same_host = td_text_equal(bundle->recording.host, search.machine.nodename);
	td_vec_each (module, &bundle->modules) {
		if (!is_wanted(places, module))
			continue;
		TD_TRY(module->build_id ? find_by_id(&search, module) :
					  find_by_path(&search, module));
		search.lacks_files |= !module->file;
	}
	if (search.lacks_files)
		TD_TRY(search_archive(places, bundle));
	td_vec_each (module, &bundle->modules)
		if (td_perf_is_kernel_module(module)) // most never ran, and together they are huge
			free(TD_TAKE(module->debug_file));
	TD_TRY(td_supplements_locate(bundle, places->symfs ?: ""));
	if (!search.unchecked_count)
		return NULL;
	return td_warn(
		warnings, "unchecked-module",
		"perf recorded no build id for %zu of the binaries, such as %s, so they were taken by their paths; record with --buildid-mmap to have them checked",
		search.unchecked_count, search.first_unchecked);
}
