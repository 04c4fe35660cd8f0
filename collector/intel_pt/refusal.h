// Turns the kernel's refusals into messages that name the remedy.
#pragma once

#include "collector/intel_pt/system.h"

// For a host whose sysfs has no intel_pt.
TD_RETURNS_ERROR struct td_error *td_pt_explain_absence(const struct td_pt_system *system);

// These two read errno. A task that is gone is TD_NOT_FOUND, and a busy PMU, TD_CONFLICT.
// A ring that might do at a smaller size is TD_NO_MEMORY. `tid` is as for perf_event_open().
TD_RETURNS_ERROR struct td_error *td_pt_explain_event(const struct td_pt_system *system, pid_t tid);
TD_RETURNS_ERROR struct td_error *td_pt_explain_mapping(uint64_t bytes);

TD_RETURNS_ERROR struct td_error *td_pt_explain_few_files(void);
