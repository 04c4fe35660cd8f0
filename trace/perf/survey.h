// The first pass over a perf.data: how it was recorded, where its packets lie, and the records
// that tell of tasks and code.
#pragma once

#include "base/writer.h"
#include "trace/perf/header.h"

#define TD_PERF_MAX_LANES 65536
#define TD_PERF_MAX_PIECES 4000000 // chunks and losses together
#define TD_PERF_MAX_NOTE_BYTES (256 << 20)

// The packets after one AUXTRACE record.
struct td_perf_chunk {
	struct td_bytes bytes; // perf pads them with up to 7 zeroes
	uint64_t position;     // among all the bytes that went through the kernel's buffer
};

// One of the kernel's buffers.
struct td_perf_lane {
	uint32_t id; // of its CPU or thread
	TD_VEC(struct td_perf_chunk) chunks;
	TD_VEC(uint64_t) truncations; // the positions at which it was full
	uint64_t end;		      // the last position that the kernel told of
};

// Where a record lies in `note_bytes`.
struct td_perf_note {
	uint64_t time_ns;
	size_t offset;
};

// All zeroes is an empty one. It borrows from the file.
struct td_perf_survey {
	bool is_per_cpu, is_snapshot, is_system_wide, traces_kernel;
	bool has_switches, has_cpu_wide_switches, has_partial_data;
	bool may_be_cut;       // a pipe, with records of the kernel after its last round
	struct td_clock clock; // for the 56 bits of the TSC that packets have
	char *filter;	       // as perf wrote it, or NULL
	TD_VEC(struct td_perf_lane) lanes;
	struct td_map lane_by_id;
	struct td_perf_build_ids build_ids;
	struct td_writer note_bytes;
	TD_VEC(struct td_perf_note) notes; // by time
	// The tasks that switch records name: a pid in the upper half, and a tid.
	TD_VEC(uint64_t) switched;
	struct td_map switched_tids;
};

// Refuses a file that holds no Intel PT. Call td_perf_survey_deinit() even after a failure.
TD_MUST_USE struct td_error *td_perf_survey(struct td_perf_file *file,
					    struct td_perf_survey *survey);
void td_perf_survey_deinit(struct td_perf_survey *survey);
