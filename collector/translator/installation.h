// Finding the run-time, and making the memory that it starts from. Errors name the remedy.
#pragma once

#include "collector/software/segment.h"
#include "collector/translator/protocol.h"

// Makes a td_translator_shared with up to `slot_count` slots, and fills in what it says of this
// host. Call td_shared_segment_deinit() even after a failure.
TD_MUST_USE struct td_error *td_translator_share(struct td_shared_segment *segment,
						 uint32_t slot_count);

// Starts the run-time once, to see that it can work here.
TD_MUST_USE struct td_error *td_translator_probe(void);
