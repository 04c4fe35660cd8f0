#include "collector/supplements.h"

#include "base/text.h"
#include "collector/modules.h"
#include "trace/symbols/units.h"

struct search {
	struct td_bundle *bundle;
	const char *root;
	struct td_names taken; // ids

	// Of the current module:
	const struct td_module *module;
	char *folder;  // of the file with its DWARF, whatever links lead there
	char *package; // the path of its .dwp file, until one of its units is needed
	struct td_map packed_units;
	bool has_tried_packages;
};

static void forget_module(struct search *search)
{
	free(TD_TAKE(search->folder));
	free(TD_TAKE(search->package));
	td_map_free(&search->packed_units);
	search->has_tried_packages = false;
}

static void search_deinit(struct search *search)
{
	forget_module(search);
	td_names_deinit(&search->taken);
}

static bool is_taken(const struct search *search, const char *id)
{
	return td_names_find(&search->taken, id) != TD_NONE;
}

// The index warns of those that are past the limit.
static struct td_error *take(struct search *search, const char *id, const char *path)
{
	if (is_taken(search, id) || search->bundle->supplements.count == TD_MAX_SUPPLEMENTS)
		return NULL;
	TD_TRY(td_names_intern(&search->taken, id, &(uint32_t){ 0 }));
	return td_bundle_add_supplement(search->bundle, id, path);
}

// Takes `path` over, which is NULL if its allocation failed. With no `id`, it wants a package.
static struct td_error *try_file(struct search *search, const char *id, char *path)
{
	TD_AUTO_FREE char *owned = NULL;
	TD_TRY_ALLOC(owned, path);
	if (id ? is_taken(search, id) : search->packed_units.count)
		return NULL;
	TD_CLEANUP(td_elf_closep) struct td_elf *file = td_module_open(owned, NULL);
	struct td_supplement_id found = { "" };
	if (file)
		TD_TRY(td_supplement_identify(file, &found));
	if (!*found.hex || (id && !td_text_equal(id, found.hex)))
		return NULL;
	if (id)
		return take(search, id, owned);
	TD_TRY(td_split_list(file, &search->packed_units));
	search->package = TD_TAKE(owned);
	return NULL;
}

// `folder` is what a relative path starts from. A build tree may also have been moved.
static struct td_error *try_path(struct search *search, const char *id, const char *folder,
				 const char *path)
{
	folder = *path == '/' ? "" : folder;
	TD_TRY(try_file(search, id, td_format("%s/%s", folder, path)));
	if (*search->root)
		TD_TRY(try_file(search, id, td_format("%s/%s/%s", search->root, folder, path)));
	TD_TRY(try_file(search, id, td_format("%s/%s", search->folder, path)));
	return try_file(search, id, td_format("%s/%s", search->folder, td_base_name(path)));
}

static struct td_error *try_packages(struct search *search)
{
	const struct td_module *module = search->module;
	search->has_tried_packages = true;
	TD_TRY(try_file(search, NULL, td_format("%s.dwp", module->file)));
	TD_TRY(try_file(search, NULL, td_format("%s%s.dwp", search->root, module->system_path)));
	return try_file(search, NULL,
			td_format("%s/%s.dwp", search->folder, td_base_name(module->system_path)));
}

static struct td_error *find_split(void *context, Dwarf_Die *unit)
{
	struct search *search = context;
	const char *path = td_skeleton_file(unit);
	if (!path)
		return NULL;
	if (!search->has_tried_packages)
		TD_TRY(try_packages(search));
	if (td_map_get(&search->packed_units, td_split_id(unit)) == TD_NONE)
		return try_path(search, td_supplement_of_unit(td_split_id(unit)).hex,
				td_die_string(unit, DW_AT_comp_dir) ?: ".", path);
	TD_AUTO_FREE char *package = TD_TAKE(search->package);
	return package ? take(search, td_supplement_of_units(&search->packed_units).hex, package) :
			 NULL;
}

static struct td_error *search_module(struct search *search, const char *file)
{
	TD_CLEANUP(td_elf_closep) struct td_elf *dwarf = td_module_open(file, NULL);
	if (!dwarf || !td_supplements_may_serve(dwarf))
		return NULL;
	search->folder = realpath(file, NULL);
	if (!search->folder)
		return NULL;
	*strrchr(search->folder, '/') = '\0';
	struct td_supplement_id id;
	const char *link = td_supplement_link(dwarf, &id);
	if (link) {
		TD_TRY(try_path(search, id.hex, search->folder, link));
		return try_file(search, id.hex,
				td_format("%s" TD_DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
					  search->root, id.hex, id.hex + 2));
	}
	TD_CLEANUP(td_units_close) struct td_units units = { 0 };
	TD_TRY(td_units_open(&units, dwarf, NULL));
	return td_units_visit(&units, &(struct td_unit_visitor){ find_split, search });
}

struct td_error *td_supplements_locate(struct td_bundle *bundle, const char *root)
{
	TD_CLEANUP(search_deinit) struct search search = { bundle, root };
	td_vec_each (module, &bundle->modules) {
		forget_module(&search);
		search.module = module;
		// The index warns of DWARF that cannot be read.
		TD_CLEANUP(td_error_freep)
		struct td_error *err =
			module->file ? search_module(&search, module->debug_file ?: module->file) :
				       NULL;
		if (err && err->code != TD_INVALID)
			return TD_TAKE(err);
	}
	return NULL;
}
