// Keeps this daemon's leases alive, and ends those of daemons that have died. Thread-safe.
//
// A catalog that is not shared needs neither: its one daemon ends all leases when it starts.
#pragma once

#include "store/catalog/leases.h"
#include "store/core/state.h"

TD_MUST_USE struct td_error *td_leases_open(struct td_store *store, struct td_leases **ret);
// Starts the thread. It calls `check_jobs` after each renewal.
TD_MUST_USE struct td_error *td_leases_start(
	struct td_leases *leases, struct td_error *(*check_jobs)(struct td_store *store));
// Waits for the thread. The other calls still work.
void td_leases_stop(struct td_leases *leases);
void td_leases_free(struct td_leases *leases);
TD_DEFINE_CLEANUP(struct td_leases, td_leases_free)

// Begins a lease in `tx`, and renews it until it is dropped, which it must be even if `tx` fails.
void td_leases_take(struct td_leases *leases, struct td_tx *tx, const struct td_holder *holder);
// From then on the lease runs out, unless it has been ended. An unknown holder is ignored.
void td_leases_drop(struct td_leases *leases, const struct td_holder *holder);
