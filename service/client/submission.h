// What goes to a server along with a trace, as the options of `push` and `record` give it.
#pragma once

#include "api/routes/tags.h"
#include "service/client/payload.h"
#include "service/options.h"

// clang-format off
#define TD_SUBMISSION_OPTIONS \
	{ "name", "NAME", "the trace's name (default: that of the program)", .letter = 'n' }, \
	{ "tag", "KEY:VALUE", "a tag to find it by", TD_OPTION_LIST, .letter = 't' }, \
	{ "pin", NULL, "exempt it from the server's retention", TD_OPTION_FLAG }, \
	{ "expires", "WHEN", "have it deleted after a time such as 7d, or at an RFC 3339 time" }, \
	{ "attempts", "N", "tries, if the server is away or busy", TD_OPTION_NUMBER, "3" }
// clang-format on

// It borrows from the arguments. All zeroes is an empty one.
struct td_submission {
	const char *name, *description, *expires; // each may be NULL
	bool pinned;
	struct td_tag_list tags;
	unsigned retries;
	struct json_object *ci_event; // owned; a tag may borrow from it
};

// Refuses a name, tags or an expiry that a server would. Deinitialise `ret` even on failure.
TD_MUST_USE struct td_error *td_submission_read(const struct td_arguments *arguments,
						struct td_submission *ret);
void td_submission_deinit(struct td_submission *submission);

// Adds the tags that a CI service's variables give, except for keys that are there already.
TD_MUST_USE struct td_error *td_submission_add_ci_tags(struct td_submission *submission);

// Sets a tag unless it is there already, or there is no room. Borrows `value`.
TD_MUST_USE struct td_error *td_submission_offer_tag(struct td_submission *submission,
						     const char *key, const char *value);
// The value of a tag, or NULL.
const char *td_submission_tag(const struct td_submission *submission, const char *key);

// Borrows the name and the tags that it has not been given.
TD_MUST_USE struct td_error *td_submission_add_labels(struct td_submission *submission,
						      const struct td_labels *labels);

// Appends the name and the tags to a target, as td_target_add() does.
void td_submission_write_labels(const struct td_submission *submission, struct td_writer *target);

// Returns the stored trace, which has an "id". The caller puts it.
TD_MUST_USE struct td_error *td_submission_send(const struct td_submission *submission,
						struct td_client *client,
						const struct td_payload *payload,
						struct json_object **ret);
