// Decodes a segment with libipt's instruction decoder, the authority on what packets mean.
#pragma once

#include "trace/pt/decoder.h"

// Appends to the decoder's flow, which is empty.
TD_MUST_USE struct td_error *td_libipt_decode(struct td_decoder *decoder,
					      const struct td_segment *segment, bool with_ticks);
