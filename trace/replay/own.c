#include "trace/replay/own.h"

#include "base/text.h"
#include "trace/replay/own/rule.h"
#include "trace/replay/places.h"

struct module_verdict {
	bool is_judged, were_lines_sought;
	enum td_ownership ownership;
	bool has_own_lines;
};

// Of paths, or of functions' names.
struct verdicts {
	struct td_names texts;
	TD_VEC(enum td_ownership) list;
};

struct td_own_cache {
	struct td_trace *trace;
	struct td_own_rule rule;
	TD_VEC(struct module_verdict) modules;
	struct verdicts files, functions;
};

TD_DEFINE_CLEANUP(struct td_own_cache, td_own_cache_free)

struct td_error *td_own_cache_new(struct td_trace *trace, struct td_own_cache **ret)
{
	TD_CLEANUP(td_own_cache_freep) struct td_own_cache *cache = NULL;
	TD_TRY_ALLOC(cache, calloc(1, sizeof(*cache)));
	cache->trace = trace;
	cache->rule = td_own_rule_for(&trace->bundle);
	TD_TRY(td_vec_resize(&cache->modules, trace->bundle.modules.count));
	td_index_each (row, &trace->db,
		       "SELECT id FROM files WHERE path GLOB '*" TD_GO_RUNTIME_FILE "'") {
		const char *file = NULL;
		TD_TRY(td_place_file(trace, td_index_u32(&row, 0), &file));
		td_own_rule_learn(&cache->rule, file ?: "");
	}
	*ret = TD_TAKE(cache);
	return NULL;
}

static void verdicts_deinit(struct verdicts *verdicts)
{
	td_names_deinit(&verdicts->texts);
	td_vec_free(&verdicts->list);
}

void td_own_cache_free(struct td_own_cache *cache)
{
	if (!cache)
		return;
	td_vec_free(&cache->modules);
	verdicts_deinit(&cache->files);
	verdicts_deinit(&cache->functions);
	free(cache);
}

static struct td_error *remember(struct verdicts *verdicts, const char *text,
				 enum td_ownership ownership)
{
	uint32_t number = 0;
	TD_TRY(td_vec_reserve(&verdicts->list, 1));
	TD_TRY(td_names_intern(&verdicts->texts, text, &number));
	return td_vec_push(&verdicts->list, ownership);
}

static enum td_ownership judge(struct td_own_cache *cache, struct verdicts *verdicts,
			       const char *text)
{
	uint32_t number = td_names_find(&verdicts->texts, text);
	if (number != TD_NONE)
		return verdicts->list.items[number];
	enum td_ownership ownership = verdicts == &cache->files ?
					      td_own_rule_file(&cache->rule, text) :
					      td_own_rule_function(text);
	// Without memory it is only judged again.
	td_error_free(remember(verdicts, text, ownership));
	return ownership;
}

static struct module_verdict *judge_module(const struct td_trace *trace, uint32_t module)
{
	struct module_verdict *verdict = &trace->own->modules.items[module];
	if (!verdict->is_judged)
		verdict->ownership = td_own_rule_module(
			&trace->own->rule, trace->bundle.modules.items[module].system_path);
	verdict->is_judged = true;
	return verdict;
}

bool td_is_own_module(const struct td_trace *trace, uint32_t module)
{
	return judge_module(trace, module)->ownership != TD_FOREIGN;
}

bool td_is_own_file(const struct td_trace *trace, const char *path)
{
	return !path || judge(trace->own, &trace->own->files, path) != TD_FOREIGN;
}

// The index keeps a failure to read it until td_index_check().
static bool has_own_lines(struct td_trace *trace, uint32_t module)
{
	td_index_each (row, &trace->db,
		       "SELECT path FROM (SELECT DISTINCT file FROM lines WHERE module = ?)"
		       " JOIN files ON id = file",
		       module) {
		if (td_is_own_file(trace, td_index_text(&row, 0) ?: ""))
			return true;
	}
	return false;
}

bool td_is_own_line(const struct td_trace *trace, uint32_t module, const char *file)
{
	struct module_verdict *verdict = judge_module(trace, module);
	if (verdict->ownership == TD_FOREIGN)
		return false;
	if (file || verdict->ownership == TD_DECLARED_OWN)
		return td_is_own_file(trace, file);
	if (!verdict->were_lines_sought)
		verdict->has_own_lines = has_own_lines(trace->own->trace, module);
	verdict->were_lines_sought = true;
	return !verdict->has_own_lines;
}

bool td_is_own_frame(const struct td_trace *trace, uint32_t module, const char *file,
		     const char *function)
{
	// The C library's start-up code is linked into the program, and is on every stack.
	if (!td_is_own_line(trace, module, file) || td_text_equal(function, "_start"))
		return false;
	return file || !function ||
	       judge(trace->own, &trace->own->functions, function) != TD_FOREIGN;
}

struct td_error *td_is_own_function(struct td_trace *trace, uint32_t module, uint64_t entry,
				    bool *ret)
{
	*ret = td_is_own_module(trace, module);
	if (!*ret)
		return NULL;
	struct td_place place;
	TD_TRY(td_place_find(trace, module, entry, &place));
	struct td_inlining level = { .call_file = place.file, .parent = place.inlining };
	while (level.parent)
		TD_TRY(td_place_inlining(trace, level.parent, &level));
	*ret = td_is_own_frame(trace, module, level.call_file, place.function);
	return NULL;
}
