#include "trace/query/questions.h"
#include "trace/query/trace.h"

static const struct {
	const char *name;
	struct td_error *(*run)(const struct td_query *query);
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
};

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
					   blame_index(query->against, questions[i].run(query)));
	}
	return td_error_new(TD_NOT_FOUND, "there is no question \"%s\"", name);
}
