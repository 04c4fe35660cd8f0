// A flight recorder in an index: see schema.c.
#pragma once

#include "trace/index/database.h"
#include "trace/kernel/flight/flight.h"

// Reads each page once, in order.
TD_MUST_USE struct td_error *td_flight_store(const struct td_flight *flight,
					     struct td_index_db *db);

// `db` must outlive the flight, which the caller releases even after a failure.
TD_MUST_USE struct td_error *td_flight_load(struct td_index_db *db, struct td_flight *flight);
