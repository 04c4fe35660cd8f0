// The open index of an ftrace recording or a kernel dump. Not thread-safe.
//
// It never needs the uploaded files.
#pragma once

#include "trace/index/database.h"
#include "trace/kernel/flight/flight.h"

struct td_kernel {
	struct td_index_db db; // see trace/kernel/index/schema.c
	bool is_dump;
	struct td_flight flight; // its pages are read from the index
	struct td_printer *printer;
};

bool td_index_is_of_kernel(struct td_index_db *db);

// Takes over `db`, and leaves it closed.
TD_MUST_USE struct td_error *td_kernel_open(struct td_index_db *db, struct td_kernel **ret);
void td_kernel_close(struct td_kernel *kernel);
TD_DEFINE_CLEANUP(struct td_kernel, td_kernel_close)

// NULL names the top one. Fails with TD_NOT_FOUND.
TD_MUST_USE struct td_error *td_kernel_instance(struct td_kernel *kernel, const char *name,
						const struct td_flight_instance **ret);
