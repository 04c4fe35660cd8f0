// How each run ended: its findings, and the terms by which lists and groups find it.
//
// A run that passed, or that has findings, has a text under TD_TERM_RUN with all that grouping
// needs. So groups are sums over one term's shelves, and nothing else has to be kept up to date.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/record.h"

// These are part of the stored form.
enum td_run_mark {
	TD_RUN_PASSED = 'p',
	TD_RUN_PASSED_AGAIN = 'r', // with the flaky tag; its signature is that of its command
	TD_RUN_FAILED = 'f',	   // with one test at most
	TD_RUN_FAILED_AMONG_TESTS = 's',
	TD_RUN_FAILED_FLAKY = 'k', // with the flaky tag
};

// The keys are hashes, and 0 for what the trace lacks.
struct td_run_facts {
	enum td_run_mark mark;
	uint32_t day; // since 1970
	uint32_t branch;
	uint64_t commit;
	uint64_t command; // with the trace's name, if it was given one
};

// Reads a trace's text, and gives the number of its signatures. False if the text is empty.
bool td_run_parse(const char *text, size_t size, struct td_run_facts *ret, size_t *ret_signatures);
uint64_t td_run_signature(const char *text, size_t place);

// Replaces them. A run that failed gets one of the kind "unknown", if there is no other.
void td_catalog_set_findings(struct td_tx *tx, const struct td_trace_record *trace,
			     const struct td_findings *findings);

// The columns of the table `findings` that td_row_finding() reads, from `column` on.
#define TD_FINDING_COLUMNS "signature, failure_kind, test, message, function_name, file, line"
// Leaves `ret` as it is if they are NULL.
void td_row_finding(const struct td_row *row, int column, struct td_finding *ret);

// Call it whenever a trace's name, tags or findings have changed.
void td_catalog_index_outcome(struct td_tx *tx, const struct td_trace_record *trace);
