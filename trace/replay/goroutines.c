#include "trace/replay/goroutines.h"

#include "base/search.h"
#include "base/text.h"
#include "trace/index/arrays.h"
#include "trace/replay/goroutine_visits.h"
#include "trace/replay/own.h"

static bool is_go_module(const struct td_codemap_module *module)
{
	return module->elf && td_elf_find_section(module->elf, ".go.buildinfo").bytes.size;
}

// Adds the ids of the threads that have switched to a goroutine. Those of others' programs, such as
// Go's compiler, are left out.
static struct td_error *find_go_threads(struct td_trace *trace, struct td_map *threads)
{
	struct td_codemap *code = &trace->source.code;
	TD_AUTO_VEC TD_VEC(struct td_profile_row) rows = { 0 };
	for (uint32_t module = 0; module < code->modules.count; module++) {
		if (!is_go_module(&code->modules.items[module]) || !td_is_own_module(trace, module))
			continue;
		struct td_functions *functions = NULL;
		TD_TRY(td_codemap_functions(code, module, &functions));
		if (!rows.count)
			TD_TRY(td_trace_read_array(trace, "profile", &rows));
		td_vec_each (row, &rows) {
			if (row->module != module)
				continue;
			const char *name = td_functions_name(
				functions, td_functions_find(functions, row->entry).function);
			if (td_text_equal(name, "gogo") || td_text_equal(name, "runtime.gogo"))
				TD_TRY(td_map_put(threads, row->thread, true));
		}
	}
	return NULL;
}

struct td_error *td_goroutines_exist(struct td_trace *trace, bool *ret)
{
	TD_CLEANUP(td_map_free) struct td_map threads = { 0 };
	TD_TRY(find_go_threads(trace, &threads));
	*ret = threads.count;
	return NULL;
}

static struct td_error *follow(struct td_trace *trace, struct td_goroutines *goroutines)
{
	TD_CLEANUP(td_map_free) struct td_map go_threads = { 0 };
	TD_TRY(find_go_threads(trace, &go_threads));
	if (!go_threads.count)
		return NULL;
	TD_TRY(td_trace_threads(trace, &goroutines->threads));
	TD_CLEANUP(td_visits_deinit) struct td_visits visits = { .has_gaps = trace->omissions };
	td_vec_each (thread, &goroutines->threads)
		if (td_map_get(&go_threads, thread->id) != TD_NONE)
			TD_TRY(td_visits_scan(thread, &visits, goroutines));
	return td_visits_link(trace, &visits, goroutines);
}

TD_DEFINE_CLEANUP(struct td_goroutines, td_goroutines_free)

struct td_error *td_goroutines_get(struct td_trace *trace, const struct td_goroutines **ret)
{
	if (!trace->goroutines) {
		TD_CLEANUP(td_goroutines_freep) struct td_goroutines *goroutines = NULL;
		TD_TRY_ALLOC(goroutines, calloc(1, sizeof(*goroutines)));
		TD_TRY(follow(trace, goroutines));
		trace->goroutines = TD_TAKE(goroutines);
	}
	*ret = trace->goroutines;
	return NULL;
}

const struct td_stretch *td_stretch_before(const struct td_goroutines *goroutines, uint32_t thread,
					   uint64_t index)
{
	const struct td_stretch *all = goroutines->stretches.items;
	size_t count = td_count_leading(
		i, goroutines->stretches.count,
		(TD_COMPARE(all[i].thread, thread) ?: TD_COMPARE(all[i].start, index)) <= 0);
	return count && all[count - 1].thread == thread ? &all[count - 1] : NULL;
}

const char *td_goroutine_state_name(enum td_goroutine_state state)
{
	static const char *const names[] = { "running", "runnable", "waiting", "dead", "unknown" };
	return names[state];
}

void td_goroutines_free(struct td_goroutines *goroutines)
{
	if (!goroutines)
		return;
	td_vec_free(&goroutines->all);
	td_vec_free(&goroutines->stretches);
	td_vec_free(&goroutines->callers);
	td_vec_free(&goroutines->threads);
	free(goroutines);
}
