// One try at a signed request. Only client.c uses this.
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "store/blobs/s3/client.h"
#include "store/blobs/s3/keys.h"

struct td_s3_outcome {
	CURLcode result; // CURLE_OPERATION_TIMEDOUT also if nothing moved for too long
	char detail[CURL_ERROR_SIZE];
	long status;
	struct td_digest received; // of what went to the request's `target`
};

// Fails only for causes on this side, such as a full disk, or `*is_interrupted`.
TD_MUST_USE struct td_error *td_s3_transfer(CURL *curl, const struct td_s3_config *config,
					    const struct td_s3_keys *keys,
					    const atomic_bool *is_interrupted,
					    const struct td_s3_request *request,
					    struct td_s3_reply *reply, struct td_s3_outcome *ret);
