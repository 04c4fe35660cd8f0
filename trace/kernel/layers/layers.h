// The layers in a kernel index: written once, from the dump, and then served without it.
#pragma once

#include "base/json_get.h"
#include "base/writer.h"
#include "trace/index/database.h"

struct td_dump;

// Creates and fills the layers' tables. Unless `lack` is NULL, it is why every layer is
// unavailable, and the dump is not used.
TD_MUST_USE struct td_error *td_layers_index(struct td_index_db *db, struct td_dump *dump,
					     const char *lack);

// The body of /layers/{layer}. `args` has "layer", and may have "pid", "limit" and "cursor".
TD_MUST_USE struct td_error *td_layers_page(struct td_index_db *db, struct json_object *args,
					    struct td_writer *out);
