// The second pass over a per-CPU perf.data: a context-switch file for each CPU.
#pragma once

#include "trace/bundle/unpack/spool.h"
#include "trace/perf/survey.h"

// Every CPU's idle task has the tid 0. A trace of the whole system and its kernel gives each one a
// tid of its own, past any that Linux gives: this plus the CPU's id.
#define TD_PERF_IDLE_TID 10000000

static inline bool td_perf_traces_idle_tasks(const struct td_perf_survey *survey)
{
	return survey->is_per_cpu && survey->is_system_wide && survey->traces_kernel;
}

// Writes the files of the bundle's CPUs to the spool.
TD_MUST_USE struct td_error *td_perf_cpu_switches_store(struct td_perf_file *file,
							const struct td_perf_survey *survey,
							struct td_spool *spool,
							struct td_bundle *bundle);
