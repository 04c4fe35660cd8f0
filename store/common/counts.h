// What the store has done since the process started. Thread-safe.
#pragma once

#include "base/writer.h"

struct td_index_summary;

void td_count_upload(uint64_t unpacked_bytes);
void td_count_index(uint64_t ms, const struct td_index_summary *summary);
void td_count_index_failure(void);
void td_count_worker_crash(void);
void td_count_worker_timeout(void);

// For Prometheus.
void td_write_counts(struct td_writer *out);
