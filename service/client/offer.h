// Leaves out of an upload the module files that the server has:
//
//     td_offer_make(), the offer's payload is sent, td_offer_complete(), td_offer_deinit()
#pragma once

#include "base/hash.h"
#include "service/client/payload.h"

struct td_offered_file {
	const char *build_id, *role, *key;
	struct td_digest digest;
	char **slot; // where the offer's bundle names it
	bool is_missing;
};

// It borrows from the whole payload, and must not be moved. All zeroes is an empty one.
struct td_offer {
	struct td_payload payload;
	struct td_bundle bundle;	      // owns only its array of modules
	TD_VEC(struct td_offered_file) files; // those left out, once it is made
};

// `whole` has a bundle. If the server gives no answer, nothing is left out.
TD_MUST_USE struct td_error *td_offer_make(struct td_client *client, const struct td_payload *whole,
					   struct td_offer *offer);

// Sends what the server deleted between its answer and the upload. From the upload on, the trace
// keeps its files there, so one more question settles it.
TD_MUST_USE struct td_error *td_offer_complete(struct td_offer *offer, struct td_client *client,
					       unsigned retries);

void td_offer_deinit(struct td_offer *offer);
