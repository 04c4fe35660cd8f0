// From the slots and the spool to a bundle.
#pragma once

#include "collector/translator/slots.h"

// `snapshot` has just been begun.
TD_MUST_USE struct td_error *td_translator_snapshot(struct td_slots *slots,
						    struct td_snapshot *snapshot);
