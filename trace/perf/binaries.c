#include "trace/perf/binaries.h"

#include <string.h>

#include "base/text.h"
#include "trace/bundle/binaries.h"
#include "trace/bundle/claims.h"
#include "trace/perf/build_id.h"

struct finder {
	struct td_warnings *warnings;
	struct td_claims claims;
	struct td_binaries binaries;
};

static void finder_deinit(struct finder *finder)
{
	td_claims_deinit(&finder->claims);
	td_binaries_deinit(&finder->binaries);
}

static struct td_error *find_by_path(struct finder *finder, const struct td_module *module,
				     const struct td_binary **ret)
{
	const char *path = module->system_path;
	TD_CLEANUP(td_path_place_deinit) struct td_path_place place = { 0 };
	TD_TRY(td_claims_locate(&finder->claims, path, &place));
	// With a build id, none of the candidates had it.
	if (place.doubt && !module->build_id)
		return td_warn(finder->warnings, "ambiguous-module",
			       "%s, so none was used; put the file at its full path in the upload",
			       place.doubt);
	if (!place.key)
		return NULL;
	const struct td_binary *binary;
	TD_TRY(td_binaries_inspect(&finder->binaries, place.key, &binary));
	if (binary->problem)
		return td_warn(finder->warnings, "wrong-module",
			       "the upload's file for \"%s\" was not used: %s", path,
			       binary->problem);
	if (module->build_id && !td_perf_build_id_fits(module->build_id, binary->build_id))
		return td_warn(
			finder->warnings, "wrong-module",
			"the upload's file for \"%s\" was not used: it has the build id %s, and perf recorded %s",
			path, binary->build_id, module->build_id);
	*ret = binary;
	return NULL;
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

struct td_error *td_perf_find_binaries(struct td_bundle *bundle, const struct td_listing *listing,
				       const struct td_files *files, const char *origin,
				       struct td_spool *spool, struct td_warnings *warnings)
{
	(void)spool;
	TD_CLEANUP(finder_deinit)
	struct finder finder = { warnings, { listing, origin }, { listing, files } };
	td_vec_each (module, &bundle->modules) {
		if (module->build_id)
			td_perf_build_id_trim(module->build_id);
		TD_TRY(td_claims_stake(&finder.claims, module->system_path));
	}
	td_vec_each (module, &bundle->modules)
		TD_TRY(find_module(&finder, module));
	return NULL;
}
