// Where a bucket is and how to sign for it: from "s3://BUCKET[/PREFIX]" and the AWS_* variables.
#pragma once

#include "base/error.h"

struct td_s3_config {
	char *name;	  // "s3://BUCKET[/PREFIX]", for messages
	char *bucket_url; // without a slash at the end
	char *prefix;	  // empty, or ends with a slash; needs no escaping in a path
	// These point into the environment. The last two may be NULL.
	const char *region, *key_id, *secret, *session_token, *ca_bundle;
};

// Touches no network. `config` starts as all zeroes, and is deinitialised even on failure.
TD_MUST_USE struct td_error *td_s3_config_read(const char *location, struct td_s3_config *config);
void td_s3_config_deinit(struct td_s3_config *config);
