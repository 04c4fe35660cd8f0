#include "trace/bundle/resolve.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "trace/bundle/binaries.h"
#include "trace/bundle/claims.h"
#include "trace/bundle/core/listing.h"
#include "trace/bundle/patch_file.h"
#include "trace/bundle/psb.h"
#include "trace/bundle/reader.h"
#include "trace/bundle/switches.h"

// What is wrong with a module, for every object that describes it.
struct verdict {
	const char *member;
	char *detail;
};

struct resolver {
	const struct td_resolve_options *options;
	struct td_warnings *warnings;
	struct td_reader reader;
	struct td_binaries binaries;
	struct td_claims claims;
	TD_VEC(struct verdict) verdicts; // one for each module
	struct td_map sound_switches;	 // hashes of the keys that were checked
};

static void resolver_deinit(struct resolver *resolver)
{
	td_reader_deinit(&resolver->reader);
	td_binaries_deinit(&resolver->binaries);
	td_claims_deinit(&resolver->claims);
	td_vec_each (verdict, &resolver->verdicts)
		free(verdict->detail);
	td_vec_free(&resolver->verdicts);
	td_map_free(&resolver->sound_switches);
}

static const char *module_path(const struct td_module *module)
{
	return module->file ? module->file : module->system_path;
}

static struct td_error *stake_claims(struct resolver *resolver)
{
	td_vec_each (use, &resolver->reader.data_uses)
		TD_TRY(td_claims_stake(&resolver->claims, *use->file));
	td_vec_each (module, &resolver->reader.bundle.modules) {
		TD_TRY(td_claims_stake(&resolver->claims, module_path(module)));
		TD_TRY(td_claims_stake(&resolver->claims, module->debug_file));
	}
	td_vec_each (supplement, &resolver->reader.bundle.supplements)
		TD_TRY(td_claims_stake(&resolver->claims, supplement->debug_file));
	return NULL;
}

static struct td_error *locate(struct resolver *resolver, const char *path,
			       struct td_path_place *ret)
{
	const struct td_resolve_options *options = resolver->options;
	if (options->follow)
		TD_TRY(options->follow(options->context, path, &ret->key));
	return ret->key ? NULL : td_claims_locate(&resolver->claims, path, ret);
}

static struct td_error *check_switches(struct resolver *resolver, const struct td_data_use *use,
				       const char *key)
{
	uint64_t hash = td_map_hash(key, strlen(key));
	if (td_map_get(&resolver->sound_switches, hash) != TD_NONE)
		return NULL;
	TD_TRY(td_map_put(&resolver->sound_switches, hash, 0));
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_TRY(td_files_map(resolver->options->files, key, &file));
	struct td_switch record = { 0 };
	for (size_t offset = 0; record.kind != TD_SWITCH_END;) {
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_switch_next(file, &offset, &record);
		if (err) {
			td_faults_add(&resolver->reader.faults, use->pointer.text, "\"%s\": %s",
				      *use->file, err->message);
			break;
		}
	}
	return NULL;
}

static struct td_error *check_patches(struct resolver *resolver, const struct td_data_use *use,
				      const char *key)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_AUTO_VEC struct td_patch_list patches = { 0 };
	TD_TRY(td_files_map(resolver->options->files, key, &file));
	TD_CLEANUP(td_error_freep) struct td_error *err = td_patch_file_read(file, &patches);
	if (err && err->code != TD_INVALID)
		return TD_TAKE(err);
	td_vec_each (patch, &patches)
		if (!err && td_map_get(&resolver->reader.pids, patch->pid) == TD_NONE)
			err = td_error_new(TD_INVALID,
					   "it patches process %" PRIu64 ", which is not listed",
					   patch->pid);
	if (err)
		td_faults_add(&resolver->reader.faults, use->pointer.text, "\"%s\": %s", *use->file,
			      err->message);
	return NULL;
}

// Nothing identifies trace data, and a file from another folder may be another recording's.
static struct td_error *warn_if_far(struct resolver *resolver, const char *path,
				    const struct td_entry *entry)
{
	const char *origin = resolver->options->origin;
	if (!entry || !strncmp(entry->path, origin, td_path_folder_length(origin)))
		return NULL;
	return td_warn(
		resolver->warnings, "file-found-elsewhere",
		"\"%s\" is not there; \"%s\", from outside the description's folder, was used",
		path, entry->path);
}

static struct td_error *check_packets(struct resolver *resolver, const struct td_data_use *use,
				      const char *key)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_TRY(td_files_map(resolver->options->files, key, &file));
	if (file.size && td_psb_find(file, 0) == file.size)
		td_faults_add(
			&resolver->reader.faults, use->pointer.text,
			"\"%s\" leads out of the bundle's folder, to a file that holds no Intel PT; correct the path, or copy the file into the folder",
			*use->file);
	return NULL;
}

static struct td_error *resolve_data(struct resolver *resolver, const struct td_data_use *use)
{
	struct td_faults *faults = &resolver->reader.faults;
	TD_CLEANUP(td_path_place_deinit) struct td_path_place place = { 0 };
	TD_TRY(locate(resolver, *use->file, &place));
	bool is_attachment = use->format == TD_OUTPUT_FILE || use->format == TD_SOURCE_FILE ||
			     use->format == TD_CORE_FILE;
	if (is_attachment && !place.key && !place.doubt)
		return td_drop_attachment(&resolver->reader, use);
	if (place.doubt)
		td_faults_add(faults, use->pointer.text,
			      "%s; give the path from the description's folder", place.doubt);
	else if (!place.key)
		td_faults_add(
			faults, use->pointer.text,
			"\"%s\" does not exist in the bundle; add the file, or correct the path",
			*use->file);
	if (!place.key)
		return NULL;
	TD_TRY(warn_if_far(resolver, *use->file, place.by_tail));
	const char *home = resolver->options->home;
	bool is_outside = home && !td_starts_with(place.key, home);
	if (use->format == TD_PATCHES_FILE)
		TD_TRY(check_patches(resolver, use, place.key));
	else if (is_attachment)
		TD_TRY(td_check_attachment(&resolver->reader, use, resolver->options->files,
					   place.key, is_outside));
	else if (use->format == TD_SWITCHES_FILE &&
		 (is_outside || resolver->reader.bundle.mode == TD_PER_CPU))
		TD_TRY(check_switches(resolver, use, place.key));
	else if (is_outside)
		TD_TRY(check_packets(resolver, use, place.key));
	free(*use->file);
	*use->file = TD_TAKE(place.key);
	return NULL;
}

static bool fits(const struct td_binary *binary, const char *build_id)
{
	return binary && !binary->problem &&
	       (!build_id || td_text_equal(binary->build_id, build_id));
}

// The file that `path` names, or NULL. Where the path is not exact, the build id knows better.
static struct td_error *find_binary(struct resolver *resolver, const char *path,
				    const char *build_id, enum td_binary_part part,
				    const struct td_binary **ret)
{
	TD_CLEANUP(td_path_place_deinit) struct td_path_place place = { 0 };
	*ret = NULL;
	if (path)
		TD_TRY(locate(resolver, path, &place));
	if (place.key)
		TD_TRY(td_binaries_inspect(&resolver->binaries, place.key, ret));
	if (build_id && (!place.key || place.by_tail) && !fits(*ret, build_id)) {
		const struct td_binary *by_id;
		TD_TRY(td_binaries_find(&resolver->binaries, build_id, part, &by_id));
		*ret = by_id ? by_id : *ret;
	}
	if (!*ret && place.doubt)
		return td_warn(resolver->warnings, "ambiguous-module",
			       "%s, so none was used; give the module's \"file\" or \"uuid\"",
			       place.doubt);
	return NULL;
}

static struct td_error *condemn(struct verdict *verdict, const char *member, const char *path,
				const struct td_binary *binary, const char *build_id)
{
	verdict->member = member;
	if (binary->problem)
		TD_TRY_ALLOC(verdict->detail, td_format("\"%s\": %s", path, binary->problem));
	else
		TD_TRY_ALLOC(
			verdict->detail,
			td_format(
				"\"%s\" has the build id %s, not %s; use the build that was traced",
				path, binary->build_id, build_id));
	return NULL;
}

static struct td_error *set_key(char **path, const struct td_binary *binary)
{
	free(*path);
	*path = NULL;
	if (binary)
		TD_TRY_ALLOC(*path, strdup(binary->key));
	return NULL;
}

static struct td_error *resolve_debug_file(struct resolver *resolver, struct td_module *module,
					   const struct td_binary *code, struct verdict *verdict)
{
	const char *path = module->debug_file;
	if (!path && code && code->has_debug_info)
		return NULL;
	const struct td_binary *debug;
	TD_TRY(find_binary(resolver, path, module->build_id, TD_BINARY_DEBUG_INFO, &debug));
	if (debug && !fits(debug, module->build_id))
		return condemn(verdict, "debugFile", path, debug, module->build_id);
	if (path && !debug)
		TD_TRY(td_warn(resolver->warnings, "missing-debug-file",
			       "the debug file \"%s\" is not in the bundle", path));
	return set_key(&module->debug_file, debug);
}

static struct td_error *resolve_module(struct resolver *resolver, struct td_module *module,
				       struct verdict *verdict)
{
	const char *path = module_path(module);
	const struct td_binary *code;
	TD_TRY(find_binary(resolver, path, module->build_id, TD_BINARY_CODE, &code));
	if (code && code->problem)
		return condemn(verdict, module->file ? "file" : "systemPath", path, code, NULL);
	if (code && !fits(code, module->build_id))
		return condemn(verdict, "uuid", path, code, module->build_id);
	if (code && !module->build_id)
		TD_TRY_ALLOC(module->build_id, strdup(code->build_id));
	// The path leads to a separate debug file, so the code is elsewhere or missing.
	if (code && !code->has_code && code->has_debug_info)
		TD_TRY(td_binaries_find(&resolver->binaries, module->build_id, TD_BINARY_CODE,
					&code));
	TD_TRY(set_key(&module->file, code));
	return resolve_debug_file(resolver, module, code, verdict);
}

static struct td_error *resolve_supplement(struct resolver *resolver, struct td_module *supplement,
					   size_t number)
{
	const char *path = supplement->debug_file;
	const struct td_binary *file;
	TD_TRY(find_binary(resolver, path, supplement->build_id, TD_BINARY_DEBUG_INFO, &file));
	if (file && !(file->is_supplement && fits(file, supplement->build_id))) {
		TD_AUTO_FREE char *pointer = NULL;
		TD_TRY_ALLOC(pointer, td_format("/tracedepot/supplements/%zu", number));
		td_faults_add(&resolver->reader.faults, pointer, "\"%s\": %s",
			      path ?: file->build_id,
			      file->problem ?:
				      file->is_supplement ?
				      "it has another id; use the build that was traced" :
				      "it is no .dwo, .dwp or dwz file");
	}
	if (path && !file)
		TD_TRY(td_warn(resolver->warnings, "missing-debug-file",
			       "the debug file \"%s\" is not in the bundle", path));
	if (file && !supplement->build_id)
		TD_TRY_ALLOC(supplement->build_id, strdup(file->build_id));
	return set_key(&supplement->debug_file, file);
}

static struct td_error *resolve_supplements(struct resolver *resolver)
{
	__auto_type supplements = &resolver->reader.bundle.supplements;
	for (size_t i = 0; i < supplements->count; i++)
		TD_TRY(resolve_supplement(resolver, &supplements->items[i], i));
	size_t kept = 0;
	td_vec_each (supplement, supplements)
		if (supplement->build_id)
			supplements->items[kept++] = *supplement;
	supplements->count = kept;
	return td_binaries_add_supplements(&resolver->binaries, &resolver->reader.bundle);
}

// What LLDB's object has no member for sits under our own key.
static bool is_extension(const char *object, const char *member)
{
	if (td_text_equal(object, "/kernel"))
		return !td_text_equal(member, "file");
	return td_text_equal(member, "debugFile") && !td_starts_with(object, "/tracedepot/");
}

static struct td_error *resolve_modules(struct resolver *resolver)
{
	__auto_type modules = &resolver->reader.bundle.modules;
	TD_TRY(td_vec_resize(&resolver->verdicts, modules->count));
	for (size_t i = 0; i < modules->count; i++)
		TD_TRY(resolve_module(resolver, &modules->items[i], &resolver->verdicts.items[i]));
	td_vec_each (use, &resolver->reader.module_uses) {
		const struct verdict *verdict = &resolver->verdicts.items[use->module];
		if (!verdict->detail)
			continue;
		const char *object = use->pointer.text;
		TD_AUTO_FREE char *pointer = NULL;
		TD_TRY_ALLOC(pointer,
			     td_format("%s%s/%s", object,
				       is_extension(object, verdict->member) ? "/tracedepot" : "",
				       verdict->member));
		td_faults_add(&resolver->reader.faults, pointer, "%s", verdict->detail);
	}
	return NULL;
}

struct td_error *td_resolve(struct td_bytes text, const struct td_resolve_options *options,
			    struct td_warnings *warnings, struct td_bundle *ret)
{
	TD_CLEANUP(resolver_deinit)
	struct resolver resolver = {
		.options = options,
		.warnings = warnings,
		.reader.warnings = warnings,
		.claims = { options->listing, options->origin },
		.binaries = { options->listing, options->files },
	};
	TD_TRY(td_reader_read(&resolver.reader, text));
	TD_TRY(stake_claims(&resolver));
	td_vec_each (use, &resolver.reader.data_uses)
		TD_TRY(resolve_data(&resolver, use));
	TD_TRY(td_forget_dropped_sources(&resolver.reader));
	td_cores_settle(&resolver.reader.bundle);
	TD_TRY(resolve_modules(&resolver));
	TD_TRY(resolve_supplements(&resolver));
	return td_reader_take_bundle(&resolver.reader, ret);
}
