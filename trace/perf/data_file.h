// The container of a perf.data, in the file format or the pipe format.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "trace/perf/record.h"

#define TD_PERF_MAX_EVENTS 65536
#define TD_PERF_MAX_EVENT_IDS 4000000

// The record types that the perf tool adds to the kernel's.
enum td_perf_tool_type {
	TD_PERF_ATTR = 64,
	TD_PERF_TRACING_DATA = 66,
	TD_PERF_BUILD_ID = 67,
	TD_PERF_FINISHED_ROUND = 68,
	TD_PERF_AUXTRACE_INFO = 70,
	TD_PERF_AUXTRACE = 71,
	TD_PERF_FEATURE = 80,
	TD_PERF_COMPRESSED = 81,
	TD_PERF_COMPRESSED2 = 83,
};

enum td_perf_feature {
	TD_PERF_FEATURE_BUILD_ID = 2,
	TD_PERF_FEATURE_HOSTNAME = 3,
	TD_PERF_FEATURE_OSRELEASE = 4,
	TD_PERF_FEATURE_CPUID = 9,
	TD_PERF_FEATURE_CMDLINE = 11,
	TD_PERF_FEATURE_COUNT = 256,
};

struct td_perf_file {
	struct td_bytes bytes, data; // the whole mapping, and the records in it
	// A pipe tells of these in its records, so they are complete only after a walk.
	TD_VEC(struct perf_event_attr) events;
	struct td_map event_by_id;
	size_t id_count;
	struct td_bytes features[TD_PERF_FEATURE_COUNT];
	bool layouts_differ; // the events append different sample ids
	bool is_pipe, was_walked;
	uint64_t max_unpacked_bytes; // for the compressed records
};

bool td_perf_file_recognise(struct td_bytes head);

// `file` must be all zeroes. Call td_perf_file_deinit() even after a failure.
TD_MUST_USE struct td_error *td_perf_file_open(struct td_perf_file *file, int fd,
					       uint64_t max_unpacked_bytes);
void td_perf_file_deinit(struct td_perf_file *file);

// `payload` is the part of the file that follows an AUXTRACE record. The record lasts for the call.
typedef struct td_error *td_perf_visitor(void *context, const struct td_perf_record *record,
					 struct td_bytes payload);

// Visits the records in the order of the file, decompressed and parsed. It reads no payload.
TD_MUST_USE struct td_error *td_perf_file_walk(struct td_perf_file *file, td_perf_visitor *visit,
					       void *context);

// td_perf_record_parse(), by the event that wrote the record.
TD_MUST_USE struct td_error *td_perf_file_parse(const struct td_perf_file *file,
						struct td_perf_record *record);

// Keeps memory flat for one who reads forward through a mapping, and has come to `at`: what lies
// behind is taken out of the process, though it can still be read. `released` begins as 0.
void td_perf_release_behind(struct td_bytes mapping, const uint8_t *at, size_t *released);

// A little-endian number of `size` bytes, or 0 if it is not all there.
uint64_t td_perf_number(struct td_bytes bytes, size_t offset, size_t size);

// All are TD_INVALID, and end with the command that makes a good recording.
TD_RETURNS_ERROR struct td_error *td_perf_cut(void);
TD_RETURNS_ERROR struct td_error *td_perf_refuse(const char *problem);
TD_RETURNS_ERROR struct td_error *td_perf_damaged(const char *cause);
