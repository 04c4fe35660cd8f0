// A holder is one upload or one try at a job, named by random text. Its holds and its job are its
// own for as long as it has a lease, which is until somebody ends that, not until its time is up.
#pragma once

#include "store/catalog/sql.h"

struct td_holder {
	char text[17];
};

// Since 1970, by the one clock that all users of the catalog share.
int64_t td_catalog_now_ms(struct td_tx *tx);

void td_catalog_begin_lease(struct td_tx *tx, const char *holder, uint64_t span_ms);
// Never waits: a lease that is being ended is passed over.
void td_catalog_renew_lease(struct td_tx *tx, const char *holder, int64_t until_ms);
// Releases its holds, and returns its job to the queue. False if the lease had ended already.
bool td_catalog_end_lease(struct td_tx *tx, const char *holder);

bool td_catalog_has_lapsed_leases(struct td_tx *tx, int64_t now_ms);
// Ends those whose time is up at `now_ms`, and counts them.
size_t td_catalog_end_lapsed_leases(struct td_tx *tx, int64_t now_ms);
