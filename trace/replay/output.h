// What the command wrote to stdout and stderr, and where in the run.
#pragma once

#include "trace/bundle/output_file.h"
#include "trace/replay/trace.h"

// The bytes of one write, or a gap.
struct td_output_piece {
	struct td_written written; // its `tid` is 0 if unknown
	uint64_t index; // of the system call in that thread; TD_OUTSIDE if unknown or not located
};

// All zeroes is an empty one.
struct td_command_output {
	// In order. A UTF-8 character that two writes share is whole in the first.
	TD_VEC(struct td_output_piece) pieces;
	char *text; // their bytes, end to end, and a NUL. It may hold other NULs
	size_t size;
};

// Gives the pieces that may be of these streams, with no index yet; none for a trace that has no
// output. Call td_command_output_deinit() even after a failure.
TD_MUST_USE struct td_error *td_command_output_read(struct td_trace *trace,
						    enum td_output_stream streams,
						    struct td_command_output *ret);
void td_command_output_deinit(struct td_command_output *output);

// Finds the `index` of some pieces. It decodes each segment in which one of them was written.
TD_MUST_USE struct td_error *td_output_locate(struct td_trace *trace,
					      struct td_output_piece *pieces, size_t count);
