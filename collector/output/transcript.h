// A copy of what an output log holds at one moment.
#pragma once

#include "collector/output/log.h"
#include "trace/bundle/output_file.h"

// All zeroes is an empty one.
struct td_transcript {
	struct td_written_list pieces; // each `tid` is a `writer` of the log
	uint8_t *bytes;		       // theirs, end to end
	size_t size;
};

// Writers may go on meanwhile. Call td_transcript_deinit() even after a failure.
TD_MUST_USE struct td_error *td_transcript_read(const struct td_output_log *log,
						struct td_transcript *ret);
void td_transcript_deinit(struct td_transcript *transcript);

// `bytes` has room. They join the last piece if that is of the same write.
TD_MUST_USE struct td_error *td_transcript_add_bytes(struct td_transcript *transcript,
						     struct td_written write, bool is_same_write);
// Gaps with nothing between them become one for each stream.
TD_MUST_USE struct td_error *td_transcript_add_gap(struct td_transcript *transcript,
						   enum td_output_stream stream, uint64_t size);
