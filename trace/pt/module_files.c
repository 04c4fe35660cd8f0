#include "trace/pt/module_files.h"

#include <string.h>

#include "trace/bundle/unpack/packed_elf.h"
#include "trace/perf/linker.h"

// A smaller module is read in no time.
#define MIN_BYTES_FOR_ATLAS (512 << 10)

// Takes `err`, and keeps its message if the file is to blame.
static struct td_error *bear(struct td_codemap_module *module, struct td_error *err)
{
	if (!err || (err->code != TD_UNRECOGNISED && err->code != TD_INVALID))
		return err;
	TD_CLEANUP(td_error_freep) struct td_error *borne = err;
	if (!module->unreadable)
		TD_TRY_ALLOC(module->unreadable, strdup(borne->message));
	return NULL;
}

static struct td_error *open_elf(const struct td_files *files, const char *key,
				 struct td_codemap_module *module, struct td_elf **ret)
{
	if (!key)
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, key, &fd));
	return bear(module, td_elf_open(fd, ret));
}

static struct td_error *open_module(const struct td_files *files, const char *key,
				    const char *debug_key, struct td_codemap_module *module)
{
	TD_TRY(open_elf(files, key, module, &module->elf));
	TD_TRY(open_elf(files, debug_key, module, &module->debug));
	if (module->elf && !module->debug)
		TD_TRY(bear(module, td_elf_open_embedded(module->elf, &module->debug)));
	return NULL;
}

// A kernel's module has none, since it is linked anew for each trace.
static struct td_error *open_atlas(const struct td_files *files, const struct td_module *named,
				   struct td_codemap_module *module)
{
	if (!files->open_atlas || !module->elf || module->elf->is_kernel_module ||
	    module->elf->bytes.size + (module->debug ? module->debug->bytes.size : 0) <
		    MIN_BYTES_FOR_ATLAS)
		return NULL;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open_atlas(files->context, named->file, named->debug_file ?: "", &fd));
	if (fd < 0)
		return NULL;
	TD_TRY(td_file_map(fd, &module->atlas_file));
	return td_atlas_init(&module->atlas, module->atlas_file);
}

struct td_error *td_module_files_make_atlas(const struct td_files *files, const char *key,
					    const char *debug_key, struct td_writer *out)
{
	TD_CLEANUP(td_codemap_module_deinit) struct td_codemap_module module = { 0 };
	TD_TRY(open_module(files, key, debug_key, &module));
	if (!module.elf)
		return td_error_new(TD_INVALID, "%s", module.unreadable);
	return td_atlas_make(module.elf, module.debug, td_dwarf_of(&module), out);
}

static struct td_error *link_kernel_modules(struct td_codemap *code)
{
	TD_CLEANUP(td_linker_deinit) struct td_linker linker = { 0 };
	td_vec_each (mapping, &code->bundle->kernel.mappings) {
		struct td_codemap_module *module = &code->modules.items[mapping->module];
		if (module->elf && (module->elf->is_kernel_module || !mapping->length))
			TD_TRY(bear(module, td_linker_add(&linker, module->elf, mapping->address)));
	}
	td_vec_each (mapping, &code->bundle->kernel.mappings) {
		struct td_codemap_module *module = &code->modules.items[mapping->module];
		if (!module->elf || !module->elf->is_kernel_module)
			continue;
		TD_CLEANUP(td_elf_closep) struct td_elf *file = TD_TAKE(module->elf);
		TD_CLEANUP(td_elf_closep) struct td_elf *debug = TD_TAKE(module->debug);
		TD_TRY(bear(module, td_linker_link(&linker, file, mapping->address, &module->elf)));
		module->is_linked = module->elf;
		struct td_elf **dwarf = debug && debug->has_debug_info ? &debug : &file;
		if (module->is_linked && (*dwarf)->has_debug_info)
			module->unlinked = TD_TAKE(*dwarf);
	}
	return NULL;
}

struct td_error *td_module_files_open(struct td_codemap *code, const struct td_files *files)
{
	const struct td_bundle *bundle = code->bundle;
	TD_TRY_ALLOC(code->supplements, calloc(1, sizeof(*code->supplements)));
	TD_TRY(td_bundle_open_supplements(bundle, files, code->supplements));
	TD_TRY(td_vec_resize(&code->modules, bundle->modules.count));
	bool has_kernel_modules = false;
	for (size_t i = 0; i < bundle->modules.count; i++) {
		const struct td_module *named = &bundle->modules.items[i];
		struct td_codemap_module *module = &code->modules.items[i];
		TD_TRY(open_module(files, named->file, named->debug_file, module));
		TD_TRY(open_atlas(files, named, module));
		has_kernel_modules |= module->elf && module->elf->is_kernel_module;
	}
	return has_kernel_modules ? link_kernel_modules(code) : NULL;
}
