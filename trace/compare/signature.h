// What makes two failures one, in any run or build: the kind, the test, the function, the file's
// base name and the statement's tokens. Where the source was not kept, the wording of the message
// stands for the statement.
//
// Signatures are stored. If their making changes, traces must be indexed again.
#pragma once

#include "trace/replay/outcome/failures.h"
#include "trace/replay/source_text.h"

struct td_signature {
	uint64_t key;
	bool is_vague; // it has no test, and no place that says what went wrong
};

// `test` may be NULL.
TD_MUST_USE struct td_error *td_signature_of(struct td_trace *trace,
					     const struct td_failure *failure, const char *test,
					     struct td_signature *ret);

// Of a text's words, without numbers, addresses, paths, and values in quotes or after a label.
uint64_t td_wording_key(const char *text);

// Of the statement on a line, whatever its layout and comments. Equal statements of one function
// differ by their order. Gives 0 if the line has no code.
TD_MUST_USE struct td_error *td_statement_key(const char *file, const struct td_source_text *text,
					      uint32_t line, uint64_t *ret);
