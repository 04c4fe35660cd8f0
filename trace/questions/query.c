#include "trace/kernel/query/questions.h"
#include "trace/questions/questions.h"
#include "trace/replay/trace.h"

static const struct question {
	const char *name;
	// For a PT trace, and for ftrace or a dump. Either may be NULL.
	struct td_error *(*run)(const struct td_query *query);
	struct td_error *(*run_on_kernel)(const struct td_query *query);
} questions[] = {
	{ "calls", td_query_calls },
	{ "export", td_query_export },
	{ "diff", td_query_diff },
	{ "instructions", td_query_instructions },
	{ "lines", td_query_lines },
	{ "profile", td_query_profile },
	{ "coverage", td_query_coverage },
	{ "search", td_query_search },
	{ "step", td_query_step },
	{ "stack", td_query_stack },
	{ "events", NULL, td_query_events },
	{ "kernel", NULL, td_query_kernel },
	{ "log", NULL, td_query_log },
	{ "tracing", NULL, td_query_tracing },
	{ "layers", td_query_layers, td_query_kernel_layers },
	{ "{layer}", td_query_layer, td_query_kernel_layer },
};

static struct td_error *run(const struct question *question, const struct td_query *query)
{
	bool is_kernel = query->trace->kernel || (query->against && query->against->kernel);
	__auto_type answer = is_kernel ? question->run_on_kernel : question->run;
	if (answer)
		return answer(query);
	if (is_kernel)
		return td_error_not_pt();
	return td_error_new(
		TD_NOT_FOUND,
		"this route is for ftrace recordings and kernel dumps; an Intel PT trace has /threads");
}

struct td_error *td_error_not_pt(void)
{
	return td_error_new(
		TD_NOT_FOUND,
		"this route is for Intel PT traces; an ftrace recording or a kernel dump has /kernel, /events and /layers");
}

// A failed read of the index looks like missing rows, so it explains any other failure.
static struct td_error *blame_index(struct td_trace *trace, struct td_error *err)
{
	struct td_error *first = trace ? td_index_check(&trace->db) : NULL;
	if (!first)
		return err;
	td_error_free(err);
	return first;
}

struct td_error *td_query_run(const char *name, const struct td_query *query)
{
	for (size_t i = 0; i < TD_COUNT(questions); i++) {
		if (strcmp(name, questions[i].name) == 0)
			return blame_index(query->trace,
					   blame_index(query->against, run(&questions[i], query)));
	}
	return td_error_new(TD_NOT_FOUND, "there is no question \"%s\"", name);
}
