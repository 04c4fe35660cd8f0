// Takes the secrets that a command was given out of its output. docs/recording.md has the rule.
#pragma once

#include "collector/output/transcript.h"

// All zeroes is none.
struct td_secret_values {
	TD_VEC(char *) list;
};

// Adds those that base/mask.h finds in a command's words and in its environment. Both end with
// NULL.
TD_MUST_USE struct td_error *td_secret_values_find(struct td_secret_values *secrets,
						   char *const *words, char *const *environment);
void td_secret_values_deinit(struct td_secret_values *secrets);

// Puts TD_MASK in place of each, however it is spread over writes. What may be a part of one at the
// edge of a gap goes into the gap. Call td_transcript_deinit() even after a failure.
TD_MUST_USE struct td_error *td_redact(const struct td_transcript *plain,
				       const struct td_secret_values *secrets,
				       struct td_transcript *ret);
