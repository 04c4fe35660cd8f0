// A repository for commands that run outside the daemon, whether or not one is serving it.
#pragma once

#include "store/blobs/blobs.h"
#include "store/catalog/sql.h"
#include "store/model/location.h"

struct td_offline {
	int folder_fd; // -1 for a cluster
	char *path;    // absolute; NULL for a cluster
	struct td_db *db;
	struct td_blobs *blobs; // only with TD_OFFLINE_WITH_BLOBS
	bool is_new;		// TD_OFFLINE_CREATE found a repository that nobody has used
};

enum td_offline_mode { TD_OFFLINE_EXISTING, TD_OFFLINE_WITH_BLOBS, TD_OFFLINE_CREATE };

// Opens and migrates the catalog, without the daemon's lock, recovery or threads. Fails with
// TD_NOT_FOUND if there is none, unless `mode` creates it and the folder is there and empty.
TD_MUST_USE struct td_error *td_offline_open(const struct td_location *location,
					     enum td_offline_mode mode, struct td_offline **ret);
void td_offline_close(struct td_offline *offline);
TD_DEFINE_CLEANUP(struct td_offline, td_offline_close)
