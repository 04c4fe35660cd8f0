// The fast walker: decodes a segment to the very flow that libipt would, or not at all.
#pragma once

#include "trace/pt/decoder.h"

// Appends strides and marks to the decoder's flow. If `ret_done` is false, the segment holds
// something that only libipt knows, such as damage, and the flow is to be thrown away.
TD_MUST_USE struct td_error *td_walker_decode(struct td_decoder *decoder,
					      const struct td_segment *segment, bool *ret_done);
