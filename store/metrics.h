// What the store tells Prometheus. Thread-safe.
#pragma once

#include "base/writer.h"

struct td_store;

// Writes the process's counts, and what the catalog holds now.
void td_store_write_metrics(struct td_store *store, struct td_writer *out);
