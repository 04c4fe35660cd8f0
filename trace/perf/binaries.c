#include "trace/perf/binaries.h"

#include <string.h>

#include "base/text.h"
#include "trace/bundle/binaries.h"
#include "trace/bundle/claims.h"
#include "trace/bundle/unpack/codec.h"
#include "trace/bundle/unpack/packed_elf.h"
#include "trace/bundle/unpack/unpack.h"
#include "trace/perf/build_id.h"
#include "trace/perf/kernel.h"

#define MIN_ID_DIGITS 16

struct finder {
	struct td_warnings *warnings;
	struct td_listing listing; // the upload's, with more names for its files
	struct td_claims claims;
	struct td_binaries binaries;
	struct td_map recorded_ids; // their hashes
	struct td_spool *spool;
};

static void finder_deinit(struct finder *finder)
{
	td_claims_deinit(&finder->claims);
	td_binaries_deinit(&finder->binaries);
	td_listing_deinit(&finder->listing);
	td_map_free(&finder->recorded_ids);
}

static bool is_build_id(const char *name)
{
	size_t digits = strspn(name, "0123456789abcdef");
	return digits >= MIN_ID_DIGITS && !name[digits];
}

// perf's build-id cache keeps a file as PATH/ID/elf or [vdso]/ID/vdso; before Linux 4.8, PATH/ID.
static struct td_error *add_cached_name(struct td_listing *listing, struct td_entry entry)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, strdup(entry.path));
	if (td_ends_with(path, "/elf") || td_ends_with(path, "/vdso"))
		*strrchr(path, '/') = '\0';
	char *slash = strrchr(path, '/');
	if (!slash || !is_build_id(slash + 1))
		return NULL;
	*slash = '\0';
	return td_listing_add(listing, path, entry.key, entry.size);
}

static struct td_error *list_files(struct finder *finder, const struct td_listing *upload,
				   struct td_spool *spool)
{
	struct td_listing *listing = &finder->listing;
	td_vec_each (entry, &upload->entries) {
		TD_TRY(td_listing_add(listing, entry->path, entry->key, entry->size));
		// What `perf archive` writes.
		if (td_ends_with(entry->path, ".tar.bz2"))
			TD_TRY(td_error_wrap(
				td_unpack_nested(spool, entry->key, finder->warnings, listing),
				"\"%s\"", entry->path));
	}
	for (size_t i = listing->entries.count; i--;)
		TD_TRY(add_cached_name(listing, listing->entries.items[i]));
	td_listing_sort(listing);
	return NULL;
}

static uint64_t hash_id(const char *build_id)
{
	return td_map_hash(build_id, strlen(build_id));
}

// Distributions compress their kernel modules. One that is damaged stays as it is.
static struct td_error *unpack(struct finder *finder, const char *path, char **key)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes packed = { 0 };
	TD_TRY(td_files_map(finder->binaries.files, *key, &packed));
	if (!td_codec_recognise(packed))
		return NULL;
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_packed_elf_open(packed, &elf);
	if (err)
		return err->code == TD_INVALID ? NULL : TD_TAKE(err);
	struct td_spooled file;
	TD_TRY(td_spool_count(finder->spool, path, NULL));
	TD_TRY(td_spool_begin(finder->spool, elf->bytes.size));
	TD_TRY(td_spool_write(finder->spool, elf->bytes));
	TD_TRY(td_spool_end(finder->spool, &file));
	free(*key);
	TD_TRY_ALLOC(*key, strdup(file.digest.hex));
	return NULL;
}

static struct td_error *find_by_path(struct finder *finder, const struct td_module *module,
				     const struct td_binary **ret)
{
	const char *path = td_perf_file_name(module);
	TD_CLEANUP(td_path_place_deinit) struct td_path_place place = { 0 };
	TD_TRY(td_claims_locate(&finder->claims, path, &place));
	// With a build id, none of the candidates had it.
	if (place.doubt && !module->build_id)
		return td_warn(finder->warnings, "ambiguous-module",
			       "%s, so none was used; put the file at its full path in the upload",
			       place.doubt);
	if (!place.key)
		return NULL;
	if (td_perf_is_kernel_module(module))
		TD_TRY(unpack(finder, path, &place.key));
	const struct td_binary *binary;
	TD_TRY(td_binaries_inspect(&finder->binaries, place.key, &binary));
	if (binary->problem)
		return td_warn(finder->warnings, "wrong-module",
			       "the upload's file for \"%s\" was not used: %s", path,
			       binary->problem);
	if (!module->build_id || td_perf_build_id_fits(module->build_id, binary->build_id))
		*ret = binary;
	// It is no mistake if it is there for a namesake.
	if (*ret || td_map_get(&finder->recorded_ids, hash_id(binary->build_id)) != TD_NONE)
		return NULL;
	return td_warn(
		finder->warnings, "wrong-module",
		"the upload's file for \"%s\" was not used: it has the build id %s, and perf recorded %s",
		path, binary->build_id, module->build_id);
}

static struct td_error *find_module(struct finder *finder, struct td_module *module)
{
	struct td_binaries *binaries = &finder->binaries;
	const struct td_binary *code = NULL, *debug = NULL;
	if (module->build_id)
		TD_TRY(td_binaries_find(binaries, module->build_id, TD_BINARY_CODE, &code));
	if (!code)
		TD_TRY(find_by_path(finder, module, &code));
	if (code) {
		free(module->build_id);
		TD_TRY_ALLOC(module->build_id, strdup(code->build_id));
	}
	if (code && !code->has_code)
		TD_TRY(td_binaries_find(binaries, module->build_id, TD_BINARY_CODE, &code));
	if (code)
		TD_TRY_ALLOC(module->file, strdup(code->key));
	if (module->build_id && !(code && code->has_debug_info))
		TD_TRY(td_binaries_find(binaries, module->build_id, TD_BINARY_DEBUG_INFO, &debug));
	if (debug)
		TD_TRY_ALLOC(module->debug_file, strdup(debug->key));
	return NULL;
}

static struct td_error *take_from_kcore(struct finder *finder, struct td_module *module)
{
	const struct td_binary *binary;
	TD_TRY(td_binaries_inspect(&finder->binaries, module->file, &binary));
	TD_TRY_ALLOC(module->build_id, strdup(binary->build_id));
	return NULL;
}

static struct td_error *announce(struct finder *finder, struct td_module *module)
{
	if (module->build_id) {
		td_perf_build_id_trim(module->build_id);
		TD_TRY(td_map_put(&finder->recorded_ids, hash_id(module->build_id), 0));
	}
	return td_claims_stake(&finder->claims, td_perf_file_name(module));
}

struct td_error *td_perf_find_binaries(struct td_bundle *bundle, const struct td_listing *listing,
				       const struct td_files *files, const char *origin,
				       struct td_spool *spool, struct td_warnings *warnings)
{
	TD_CLEANUP(finder_deinit)
	struct finder finder = { warnings, .claims = { &finder.listing, origin },
				 .binaries = { &finder.listing, files }, .spool = spool };
	TD_TRY(list_files(&finder, listing, spool));
	TD_TRY(td_perf_place_kernel(bundle, &finder.listing, files, spool, warnings));
	td_vec_each (module, &bundle->modules)
		TD_TRY(announce(&finder, module));
	td_vec_each (module, &bundle->modules) {
		if (module->file)
			TD_TRY(take_from_kcore(&finder, module));
		else
			TD_TRY(find_module(&finder, module));
	}
	TD_TRY(td_binaries_add_supplements(&finder.binaries, bundle));
	return td_perf_place_vmlinux(bundle, files);
}
