#include "trace/compare/scope.h"

#include "base/text.h"
#include "trace/replay/own.h"

void td_diff_scope_deinit(struct td_diff_scope *scope)
{
	td_vec_free(&scope->modules);
	td_vec_free(&scope->paths);
}

static bool is_named(const struct td_module *module, const char *name)
{
	return td_text_equal(td_base_name(module->system_path), name);
}

bool td_diff_scope_has_module(const struct td_diff_scope *scope, const struct td_trace *trace,
			      uint32_t module)
{
	td_vec_each (name, &scope->modules) {
		if (is_named(&trace->bundle.modules.items[module], *name))
			return true;
	}
	return !scope->modules.count && td_is_own_module(trace, module);
}

static bool lies_in(const char *file, const char *path)
{
	while (td_starts_with(path, "./"))
		path += 2;
	size_t length = strlen(path);
	for (const char *at = file; length && (at = strstr(at, path)); at++) {
		bool begins = at == file || (*path != '/' && at[-1] == '/');
		if (begins && (!at[length] || at[length] == '/' || path[length - 1] == '/'))
			return true;
	}
	return false;
}

static bool has_file(const struct td_diff_scope *scope, const char *file)
{
	td_vec_each (path, &scope->paths) {
		if (file && lies_in(file, *path))
			return true;
	}
	return false;
}

bool td_diff_scope_has_frame(const struct td_diff_scope *scope, const struct td_trace *trace,
			     uint32_t module, const char *file, const char *function)
{
	if (scope->paths.count)
		return has_file(scope, file);
	return !td_is_own_module(trace, module) || td_is_own_frame(trace, module, file, function);
}

size_t td_diff_scope_find_frame(const struct td_diff_scope *scope,
				const struct td_backtrace *backtrace)
{
	td_vec_each (frame, &backtrace->frames) {
		if (scope->paths.count ? has_file(scope, frame->file) : frame->is_own)
			return (size_t)(frame - backtrace->frames.items);
		if (!frame->is_inlined)
			break;
	}
	return 0;
}

static bool has_module(const struct td_trace *trace, const char *name)
{
	td_vec_each (module, &trace->bundle.modules) {
		if (is_named(module, name))
			return true;
	}
	return false;
}

static bool has_path(struct td_trace *trace, const char *path)
{
	td_index_each (row, &trace->db, "SELECT path FROM files") {
		if (lies_in(td_index_text(&row, 0) ?: "", path))
			return true;
	}
	return false;
}

struct td_error *td_diff_scope_check(const struct td_diff_scope *scope, struct td_trace *here,
				     struct td_trace *there)
{
	td_vec_each (name, &scope->modules) {
		if (!has_module(here, *name) && !has_module(there, *name))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"neither trace has a module \"%.80s\"; give a \"name\" from /modules",
				*name);
	}
	td_vec_each (path, &scope->paths) {
		if (!has_path(here, *path) && !has_path(there, *path))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"neither trace has code from \"%.200s\"; give a source file or a folder, such as src/db",
				*path);
	}
	return NULL;
}
