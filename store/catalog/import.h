// Filling an empty catalog from a SQLite one: it is marked, it holds the blobs as they are copied,
// and then one transaction adds all the rows and removes the mark.
#pragma once

#include "store/catalog/sql.h"

// The holder of the blobs that have been copied. It has no lease, so its holds never run out.
#define TD_IMPORT_HOLDER "import"

struct td_import {
	int64_t source; // from td_catalog_identify()
	int64_t place;	// stands for where the blobs go
};

enum td_import_state { TD_IMPORT_NEW, TD_IMPORT_BEGUN, TD_IMPORT_DONE };

// Gives the number by which a catalog is known wherever it is moved. It takes `fresh` if it has
// none.
int64_t td_catalog_identify(struct td_tx *tx, int64_t fresh);

// Fails with TD_CONFLICT if the import would mix two repositories, or leave something behind.
enum td_import_state td_import_inspect(const struct td_import *import, struct td_tx *source,
				       struct td_tx *target);
// Call each after an inspection in the same transaction.
void td_import_begin(const struct td_import *import, struct td_tx *target);
void td_import_finish(const struct td_import *import, struct td_tx *source, struct td_tx *target);

// Fails with TD_UNAVAILABLE between those two, when nothing else may add or remove blobs.
void td_catalog_require_no_import(struct td_tx *tx);
