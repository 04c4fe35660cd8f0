// Where a bucket is and how to sign for it: from "s3://BUCKET[/PREFIX]" and the AWS_* variables.
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum td_s3_key_kind { TD_S3_FIXED_KEYS, TD_S3_WEB_IDENTITY, TD_S3_CONTAINER };

// Where the keys come from. The strings point into the environment, and are NULL if unset.
struct td_s3_key_source {
	enum td_s3_key_kind kind;
	const char *key_id, *secret, *session_token;
	// For a role.
	char *url; // the config's own
	const char *token, *token_file, *role, *session_name;
};

struct td_s3_config {
	char *name;	  // "s3://BUCKET[/PREFIX]", for messages
	char *bucket_url; // without a slash at the end
	char *prefix;	  // empty, or ends with a slash; needs no escaping in a path
	// These point into the environment. The second may be NULL.
	const char *region, *ca_bundle;
	struct td_s3_key_source source;
};

// Touches no network. `config` starts as all zeroes, and is deinitialised even on failure.
TD_MUST_USE struct td_error *td_s3_config_read(const char *location, struct td_s3_config *config);
void td_s3_config_deinit(struct td_s3_config *config);

// Whether it is printable ASCII without spaces, and not empty, as keys are. It may be NULL.
bool td_s3_is_word(const char *text);
