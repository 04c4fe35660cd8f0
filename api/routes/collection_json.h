// A collection as the API shows it.
#pragma once

#include "api/collections/collection.h"

// A td_collection_visitor, whose context is a struct td_json.
void td_json_collection(void *json, const struct td_collection_status *collection);
