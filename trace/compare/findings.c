#include "trace/compare/findings.h"

#include "base/text.h"
#include "trace/compare/signature.h"

_Static_assert(TD_MAX_FINDINGS >= TD_MAX_FAILURES, "each failure may have a signature of its own");

static struct td_error *keep(const char *text, char **ret)
{
	if (text)
		TD_TRY_ALLOC(*ret, td_shortened(text, TD_MAX_FINDING_TEXT_BYTES));
	return NULL;
}

static struct td_error *add_finding(struct td_trace *trace, const struct td_failure *failure,
				    const char *test, struct td_findings *findings)
{
	struct td_signature signature;
	TD_TRY(td_signature_of(trace, failure, test, &signature));
	td_vec_each (earlier, &findings->list)
		if (earlier->signature == signature.key)
			return NULL;
	TD_TRY(td_vec_push(&findings->list,
			   (struct td_finding){ signature.key, signature.is_vague }));
	struct td_finding *finding = td_vec_last(&findings->list);
	TD_TRY(keep(td_failure_kind_name(failure->kind), &finding->kind));
	TD_TRY(keep(test, &finding->test));
	TD_TRY(keep(failure->message, &finding->message));
	const struct td_backtrace_frame *frame = td_moment_frame(&failure->at);
	if (!frame)
		return NULL;
	finding->line = frame->line;
	TD_TRY(keep(frame->function, &finding->function));
	return keep(frame->file, &finding->file);
}

struct td_error *td_findings_read(struct td_trace *trace, struct td_findings *findings)
{
	TD_CLEANUP(td_tests_deinit) struct td_tests tests = { 0 };
	TD_TRY(td_tests_find(trace, &tests));
	findings->has_several_tests = tests.list.count > 1;
	TD_CLEANUP(td_failures_deinit) struct td_failures failures = { 0 };
	TD_TRY(td_failures_find(trace, &tests, NULL, 0, &failures));
	td_vec_each (failure, &failures.list) {
		bool has_test = failure->test != TD_NONE;
		TD_TRY(add_finding(trace, failure,
				   has_test ? tests.list.items[failure->test].name : NULL,
				   findings));
	}
	return NULL;
}

void td_finding_deinit(struct td_finding *finding)
{
	free(finding->kind);
	free(finding->test);
	free(finding->message);
	free(finding->function);
	free(finding->file);
}

void td_findings_deinit(struct td_findings *findings)
{
	td_vec_each (finding, &findings->list)
		td_finding_deinit(finding);
	td_vec_free(&findings->list);
}
