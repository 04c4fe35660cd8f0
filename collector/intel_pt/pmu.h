// The intel_pt device as sysfs describes it, and the event that a configuration asks of it.
#pragma once

#include "collector/collector.h"
#include "collector/intel_pt/system.h"

struct td_pt_pmu {
	uint32_t type;
	// Each term's bits in the event's `config`, or 0 if the kernel lacks it.
	struct {
		uint64_t pt, branch, tsc, mtc, mtc_period, psb_period;
	} formats;
	uint64_t psb_periods, mtc_periods; // bit N is set if the term may be N
	uint32_t ctc_ratio_numerator, ctc_ratio_denominator;
	uint8_t nominal_ratio;
};

TD_MUST_USE struct td_error *td_pt_pmu_read(const struct td_pt_system *system,
					    struct td_pt_pmu *ret);

// Rounds up to what the kernel accepts: a power of two, of a page at least.
TD_MUST_USE struct td_error *td_pt_round_buffer(uint64_t bytes, uint64_t *ret);

// `settings` has the buffer's size and `per_cpu`. Fills in its PSB period and `tsc`, the PT event's
// attributes, and what the clock needs for MTC packets.
TD_MUST_USE struct td_error *td_pt_pmu_configure(const struct td_pt_pmu *pmu,
						 const struct td_collect_config *config,
						 struct td_collect_settings *settings,
						 struct perf_event_attr *attr,
						 struct td_clock *clock);
