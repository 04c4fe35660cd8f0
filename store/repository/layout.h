// What a data folder holds.
#pragma once

#include "store/repository/identity.h"

#define TD_LOCK_NAME "lock"
#define TD_CATALOG_NAME "catalog.sqlite"
#define TD_BLOBS_NAME "blobs"
#define TD_CACHE_NAME "cache"
#define TD_SPOOL_NAME "spool"
#define TD_UNSTORED_NAME "unstored"
#define TD_RESERVE_NAME "reserve"
#define TD_BACKUP_NAME "tracedepot-backup"   // marks a backup, and names its source
#define TD_CLUSTER_NAME "tracedepot-cluster" // marks the folder of a cluster's daemon

bool td_layout_holds(int folder_fd, const char *name);

bool td_layout_is_backup(int folder_fd);

// Fails with TD_CONFLICT if the folder has files of our names that are someone else's.
TD_MUST_USE struct td_error *td_layout_check(int folder_fd);

// The same for a cluster's daemon, which marks the folder as such.
TD_MUST_USE struct td_error *td_layout_join_cluster(int folder_fd);

// Keeps other daemons and backups out until *ret_fd is closed, which the caller does in any case.
TD_MUST_USE struct td_error *td_layout_lock(int folder_fd, int *ret_fd);

// Gives it empty, so take the lock first. The caller closes *ret_fd even on failure.
TD_MUST_USE struct td_error *td_layout_open_spool(int folder_fd, int *ret_fd);

// Creates or migrates it as need be; a migration takes the lock, unless the caller has it. `folder`
// is the path of `folder_fd`. The caller closes *ret even on failure.
TD_MUST_USE struct td_error *td_layout_open_catalog(int folder_fd, const char *folder,
						    bool has_lock, struct td_db **ret);
// The same for a catalog in PostgreSQL.
TD_MUST_USE struct td_error *td_layout_connect_catalog(const char *url, enum td_db_user user,
						       struct td_db **ret);

// These open the blobs that go with the catalog, as td_identity_bind() tells. The caller closes
// *ret even on failure.
TD_MUST_USE struct td_error *td_layout_open_blobs(int folder_fd, struct td_db *db,
						  struct td_blobs **ret,
						  struct td_repository *ret_repository);
// A bucket is created only for a new catalog. A daemon gives its folder for the cache; a command
// gives -1 and 0.
TD_MUST_USE struct td_error *td_layout_connect_blobs(const char *url, struct td_db *db,
						     int folder_fd, uint64_t cache_bytes,
						     struct td_blobs **ret,
						     struct td_repository *ret_repository);
