#include "trace/compare/suspects/suspects.h"

struct td_error *td_suspects_rank(struct td_trace *trace, const struct td_tests *tests,
				  const struct td_failures *failures,
				  struct td_trace *const *baselines, size_t baseline_count,
				  struct td_suspects *suspects)
{
	(void)trace, (void)tests, (void)failures, (void)baselines, (void)baseline_count;
	return td_warn(&suspects->notes, "no-suspects", "No line could be singled out.");
}

void td_suspects_deinit(struct td_suspects *suspects)
{
	td_vec_each (suspect, &suspects->list) {
		td_vec_each (reason, &suspect->reasons)
			free(reason->detail);
		td_vec_free(&suspect->reasons);
		td_vec_free(&suspect->former);
	}
	td_vec_free(&suspects->list);
	td_warnings_deinit(&suspects->notes);
}
