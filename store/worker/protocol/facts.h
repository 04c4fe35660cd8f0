// What the catalog needs of an upload: a worker gathers it, and the daemon checks it.
#pragma once

#include "store/worker/client/calls.h"

// For the worker. Fills `facts`, which starts as all zeroes, but for the sizes. Takes the recording
// and the warnings out of the bundle.
TD_MUST_USE struct td_error *td_upload_facts_gather(struct td_upload_facts *facts,
						    struct td_upload *upload,
						    const struct td_warnings *warnings,
						    int spool_fd);

// For the daemon. Fails unless every file is in the spool folder. Drops repeats, and sets the
// sizes.
TD_MUST_USE struct td_error *td_upload_facts_verify(struct td_upload_facts *facts, int spool_fd);
