// Linux perf records, as they lie in a ring buffer or in the data of a perf.data file.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/file.h"

#define TD_PERF_BUILD_ID_BYTES 20
// The bits of an event's `sample_type` that add a field to a sample id.
#define TD_PERF_SAMPLE_ID_FIELDS                                                       \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

// What `sample_id_all` appends to a record: where and when it was written. Fields that the event
// did not ask for are 0.
struct td_perf_sample_id {
	uint32_t pid, tid, cpu;
	uint64_t time_ns, id;
};

struct td_perf_mmap {
	uint64_t address, length, file_offset;
	const char *path; // or a name such as "[vdso]" or "//anon"
	bool is_code, is_kernel;
	char build_id[2 * TD_PERF_BUILD_ID_BYTES + 1]; // lower-case hex, or empty
};

// It borrows from the bytes that it was read from.
struct td_perf_record {
	uint32_t type; // PERF_RECORD_*
	uint16_t misc;
	struct td_bytes bytes; // with the header

	struct td_perf_sample_id sample;
	uint32_t pid, tid; // the task that it is about
	union {
		struct td_perf_mmap mmap; // MMAP, MMAP2
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			uint32_t pid, tid;
		} parent;	     // FORK, EXIT
		bool switches_out;   // SWITCH, SWITCH_CPU_WIDE
		uint64_t lost_count; // LOST, LOST_SAMPLES
		struct {
			uint64_t offset, size, flags; // PERF_AUX_FLAG_*
		} aux;
	};
};

// Finds the record at *offset and moves the offset past it. Sets `type`, `misc` and `bytes` only,
// which is enough to choose the attributes to parse it with. A cut record is TD_INVALID.
TD_MUST_USE struct td_error *td_perf_record_next(struct td_bytes data, size_t *offset,
						 struct td_perf_record *ret);

// Fills in the rest, by the attributes of the event that wrote the record. Samples, and the perf
// tool's own types, are left as they are. A record that lacks a field is TD_INVALID.
TD_MUST_USE struct td_error *td_perf_record_parse(struct td_perf_record *record,
						  const struct perf_event_attr *attr);

// For qsort(). Records of equal time keep the order that they have in memory.
int td_perf_record_compare(const void *a, const void *b);
