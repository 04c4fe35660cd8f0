// The open index of an ftrace recording or a kernel dump. Not thread-safe.
//
// It never needs the uploaded files.
#pragma once

#include "base/writer.h"
#include "trace/index/database.h"
#include "trace/kernel/flight/flight.h"

struct td_kernel {
	struct td_index_db db; // see trace/kernel/index/schema.c
	bool is_dump;
	bool is_outdated;	 // see TD_OLDEST_INDEX_VERSION
	char *lack;		 // why the events cannot be read, or NULL
	char *panic;		 // the log's line that tells why, or NULL
	int32_t crashing_cpu;	 // or -1
	struct td_flight flight; // its pages are read from the index
	struct td_printer *printer;

	// Only reading every event tells how many pass a filter by function. So the last such
	// counts are kept, for the pages that follow.
	struct td_writer scanned_filter;
	TD_VEC(uint64_t) scanned_counts; // for each chunk that the rest of the filter selects
};

bool td_index_is_of_kernel(struct td_index_db *db);

// Takes over `db`, and leaves it closed.
TD_MUST_USE struct td_error *td_kernel_open(struct td_index_db *db, struct td_kernel **ret);
void td_kernel_close(struct td_kernel *kernel);
TD_DEFINE_CLEANUP(struct td_kernel, td_kernel_close)

// NULL names the top one. Fails with TD_NOT_FOUND.
TD_MUST_USE struct td_error *td_kernel_instance(const struct td_kernel *kernel, const char *name,
						const struct td_flight_instance **ret);

// The instance that recorded last before the kernel died. NULL if there are no events, or if a
// recording tells of no panic.
const struct td_flight_instance *td_kernel_panic_instance(struct td_kernel *kernel);

// `clock` is an instance's, and may be NULL.
bool td_clock_counts_nanoseconds(const char *clock);

struct td_buffer_totals {
	uint64_t events, overruns;
};

// Of one CPU's buffer in one of the flight's instances. False if the index has none.
bool td_kernel_buffer_totals(struct td_kernel *kernel, const struct td_flight_instance *instance,
			     const struct td_flight_cpu *cpu, struct td_buffer_totals *ret);

// The log as it was stored, with no secret masked. The caller frees it. Without one, `*ret` stays
// as it is.
TD_MUST_USE struct td_error *td_kernel_read_log(struct td_kernel *kernel, char **ret);
