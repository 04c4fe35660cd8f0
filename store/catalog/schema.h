// The catalog's tables, and the way from any earlier version of them to this one.
#pragma once

#include "store/catalog/sql.h"

// The statements that lead from one version to the next. NULL ends them.
struct td_migration {
	const char *const *statements;
};

// Runs the migrations that the database has not seen, all or none. Fails with TD_CONFLICT if it
// has seen more than `count`.
TD_MUST_USE struct td_error *td_db_migrate(struct td_db *db, const struct td_migration *migrations,
					   size_t count);

// The same with the catalog's own migrations.
TD_MUST_USE struct td_error *td_catalog_migrate(struct td_db *db);

// Whether td_catalog_migrate() would change a catalog that an earlier version made.
bool td_catalog_is_outdated(struct td_tx *tx);
// For PostgreSQL: whether another version of tracedepot is using it.
bool td_catalog_has_other_versions(struct td_tx *tx);
