// The Markdown on a CI job's page, to which each failed test adds a section.
#pragma once

#include "base/error.h"

// All of it is shown as plain text. From `remark` on, each may be NULL.
struct td_job_failure {
	const char *title;
	const char *ending; // such as "exited with 1"
	const char *remark;
	const char *link, *folder; // where the trace is
	const char *explanation;   // whole lines, as td_print() writes them
};

// Other processes may do the same at once. As the file nears GitHub's limit, sections lose their
// explanations, and in the end a last line says that more were left out.
TD_MUST_USE struct td_error *td_job_summary_append(const char *path,
						   const struct td_job_failure *failure);
