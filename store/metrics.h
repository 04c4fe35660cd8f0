// What the store tells Prometheus. Counts are the process's, from its start. Thread-safe.
#pragma once

#include "base/writer.h"

struct td_index_summary;
struct td_store;

void td_count_upload(uint64_t unpacked_bytes);
void td_count_index(uint64_t ms, const struct td_index_summary *summary);
void td_count_index_failure(void);
void td_count_worker_crash(void);
void td_count_worker_timeout(void);

// Writes those counts, and what the catalog holds now.
void td_store_write_metrics(struct td_store *store, struct td_writer *out);
