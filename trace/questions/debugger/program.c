// The files that a debugger needs for one program of a trace, and each one's bytes.
#include "trace/replay/debugger/program.h"

#include "base/text.h"
#include "trace/questions/debugger/moment.h"

struct listing {
	struct td_json *json;
	struct td_names folders;
};

static void listing_deinit(struct listing *listing)
{
	td_names_deinit(&listing->folders);
}

static struct td_error *note_folder(void *context, const char *path)
{
	struct listing *listing = context;
	return td_names_intern(&listing->folders, path, &(uint32_t){ 0 });
}

static void write_file(struct td_json *json, const char *key, const char *name, const char *sha256)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, key, name);
	td_json_string(json, "sha256", sha256);
	td_json_end_object(json);
}

static struct td_error *write_split(void *context, const char *name, const char *key)
{
	write_file(((struct listing *)context)->json, "name", name, key);
	return NULL;
}

static struct td_error *write_module(struct listing *listing, struct td_trace *trace,
				     const struct td_loaded_module *loaded)
{
	static const char *const roles[] = {
		[TD_USED_AS_PROGRAM] = "program",
		[TD_USED_AS_LOADER] = "loader",
		[TD_USED_AS_LIBRARY] = "library",
	};
	struct td_json *json = listing->json;
	const struct td_module *module = &trace->bundle.modules.items[loaded->module];
	const struct td_codemap_module *files = &trace->source.code.modules.items[loaded->module];
	struct td_supplement_id shared = { 0 };
	td_supplement_link(files->debug ?: files->elf, &shared);
	const char *shared_key = NULL;
	td_vec_each (supplement, &trace->bundle.supplements)
		if (td_text_equal(supplement->build_id, shared.hex))
			shared_key = supplement->debug_file;
	td_json_begin_object(json, NULL);
	td_json_string(json, "systemPath", module->system_path);
	td_json_string(json, "role", roles[loaded->use]);
	td_json_string(json, "sha256", module->file);
	td_json_address(json, "bias", loaded->bias);
	td_json_address(json, "entry", files->elf->entry + loaded->bias);
	td_json_address(json, "dynamic",
			td_elf_find_section(files->elf, ".dynamic").address + loaded->bias);
	td_json_begin_array(json, "debugFiles");
	if (module->debug_file)
		write_file(json, "buildId", module->build_id, module->debug_file);
	if (shared_key)
		write_file(json, "buildId", shared.hex, shared_key);
	td_json_end_array(json);
	td_json_begin_array(json, "splitFiles");
	TD_TRY(td_program_visit_build(
		trace, loaded->module,
		&(struct td_build_visitor){ note_folder, write_split, listing }));
	td_json_end_array(json);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_program(const struct td_query *query)
{
	TD_CLEANUP(td_asked_debuggee_deinit) struct td_asked_debuggee asked = { 0 };
	TD_TRY(td_read_debuggee(query, &asked));
	TD_AUTO_VEC struct td_loaded_modules modules = { 0 };
	TD_TRY(td_program_list(&asked.debuggee, &modules));

	struct td_json json = { query->out };
	TD_CLEANUP(listing_deinit) struct listing listing = { &json };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "modules");
	td_vec_each (module, &modules)
		TD_TRY(write_module(&listing, query->trace, module));
	td_json_end_array(&json);
	td_json_u64(&json, "threadLocalBytes",
		    td_program_local_bytes(query->trace, modules.items->module));
	td_json_begin_array(&json, "sources");
	td_vec_each (source, &query->trace->bundle.attachments.sources)
		write_file(&json, "path", source->path, source->file);
	td_json_end_array(&json);
	td_json_begin_array(&json, "buildFolders");
	td_vec_each (folder, &listing.folders.list)
		td_json_string(&json, NULL, *folder);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter program_parameters[] = {
	{ "moment", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_debugger_program_question = {
	.path = "/v1/traces/{id}/debugger/program",
	.parameters = program_parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_program,
};

// Only these may be read here. Other files of a trace, such as its memory, need other scopes.
static bool is_of_program(const struct td_bundle *bundle, const char *key)
{
	td_vec_each (module, &bundle->modules)
		if (td_text_equal(module->file, key) || td_text_equal(module->debug_file, key))
			return true;
	td_vec_each (supplement, &bundle->supplements)
		if (td_text_equal(supplement->debug_file, key))
			return true;
	td_vec_each (source, &bundle->attachments.sources)
		if (td_text_equal(source->file, key))
			return true;
	return false;
}

static struct td_error *answer_file(const struct td_query *query)
{
	const char *key = td_get_string(query->args, "sha256");
	if (!is_of_program(&query->trace->bundle, key))
		return td_error_new(
			TD_NOT_FOUND,
			"the trace has no module, debug file or source with that SHA-256; its /debugger/program lists them");
	TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
	TD_TRY(td_files_map(&query->trace->source.files, key, &bytes));
	td_write(query->out, bytes.data, bytes.size);
	return NULL;
}

static const struct td_parameter file_parameters[] = { TD_REVISION_PARAMETER, { 0 } };

const struct td_question td_debugger_file_question = {
	.path = "/v1/traces/{id}/debugger/files/{sha256}",
	.parameters = file_parameters,
	.formats = TD_CHOICES("bytes"),
	.on_pt = answer_file,
};
