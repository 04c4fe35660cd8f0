// Gathers what the catalog needs of an upload.
#pragma once

#include "store/worker/protocol/facts.h"

// Fills `facts`, which starts as all zeroes, but for the sizes. Takes the recording
// and the warnings out of the bundle.
TD_MUST_USE struct td_error *td_upload_facts_gather(struct td_upload_facts *facts,
						    struct td_upload *upload,
						    const struct td_warnings *warnings,
						    int spool_fd);
