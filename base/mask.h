// Secrets in command lines. docs/recording.md tells users the rule.
#pragma once

#include "base/json.h"
#include "base/vec.h"

#define TD_MASK "***"

// The bytes from `start` up to `end` of one word.
struct td_secret_place {
	size_t word, start, end;
};

struct td_secret_places {
	TD_VEC(struct td_secret_place) list; // in order; none is empty, and none overlaps another
};

// Adds to `ret`, in time linear in the words. A NULL word counts as empty.
TD_MUST_USE struct td_error *td_find_secrets(char *const *words, size_t count,
					     struct td_secret_places *ret);

// Puts TD_MASK in place of each secret. A word that changes is freed, and replaced by a new one.
TD_MUST_USE struct td_error *td_mask_words(char **words, size_t count);

// A masked copy of a command's one word, or NULL without memory.
TD_MUST_USE char *td_masked(const char *word);

// Writes the words as an array, masked.
void td_json_masked_words(struct td_json *json, const char *key, char *const *words, size_t count);

// As td_json_raw(), for an object that may hold a command line under `member`.
void td_json_raw_masked(struct td_json *json, const char *key, const char *object,
			const char *member);

// A copy of a kernel's log in which the kernel's own command line is masked, or NULL without
// memory.
TD_MUST_USE char *td_masked_log(const char *log);
