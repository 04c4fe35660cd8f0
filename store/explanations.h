// Explanations: a question to which the store brings the baselines, and whose answers it keeps.
#pragma once

#include "store/answers.h"
#include "store/tokens.h"

struct td_explanation_query {
	// Without `against_ids`, the store chooses. One of its choice that cannot be read is left
	// out.
	struct td_store_query query;
	uint64_t wait_ms; // for the indexes of the trace and the baselines together; may be 0
	// If set, the answer names and quotes only the baselines that this token sent.
	const struct td_token_id *confined_to;
	bool has_values; // the caller may read the trace's memory
};

// Writes the answer, unless its tag is one of the query's `known_tags`. Fails as td_store_ask().
TD_MUST_USE struct td_error *td_store_explain(struct td_store *store,
					      const struct td_explanation_query *asked,
					      struct td_writer *out, struct td_digest *ret_tag);
