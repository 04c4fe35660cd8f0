// Joins the chunks of one buffer in a perf.data into a stream.
#pragma once

#include "trace/bundle/unpack/spool.h"
#include "trace/perf/survey.h"

// Writes the packets to the spool, each once, and notes where some are missing.
TD_MUST_USE struct td_error *td_perf_packets_store(const struct td_perf_file *file,
						   const struct td_perf_lane *lane,
						   bool is_snapshot, struct td_spool *spool,
						   struct td_stream *stream);
