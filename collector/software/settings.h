// What the software backends can be asked for. `name` is the backend's.
#pragma once

#include "collector/collector.h"

#define TD_MAX_TOTAL_BYTES (UINT64_C(1) << 40)

// Checks a configuration, and rounds it for a ring for each thread. The total limit stays 0 if
// none is given.
TD_MUST_USE struct td_error *td_software_settings(const struct td_collect_config *config,
						  const char *name,
						  struct td_collect_settings *settings);

// Why a thread cannot be added. Takes `unknown`, which is NULL if the backend has the thread.
TD_MUST_USE struct td_error *td_software_refuse_thread(const char *name, uint64_t tid,
						       struct td_error *unknown, bool is_tracing);
