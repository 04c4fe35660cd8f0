#include "collector/intel_pt/pmu.h"

#include "base/number.h"
#include "base/text.h"
#include "collector/intel_pt/refusal.h"

#define DEVICE "%s/bus/event_source/devices/intel_pt/"

#define MIN_BUFFER_BYTES 4096UL
#define MAX_BUFFER_BYTES (1UL << 30)

#define MIN_PSB_BYTES 2048UL // psb_period counts its doublings
#define DEFAULT_PSB_BYTES 4096UL
// A packet every 8 ticks of the crystal, as with perf. Between two tasks that share their events,
// Linux leaves PT running, so only these packets tell on which side of the switch a run lies.
#define WANTED_MTC_PERIOD 3

// 0 if the file is absent or holds no number.
static uint64_t read_number(const struct td_pt_system *system, const char *name, unsigned base)
{
	TD_AUTO_FREE char *text = td_pt_read_text(DEVICE "%s", system->sys_root, name);
	uint64_t value = 0;
	return text && td_parse_u64(text, base, &value) ? value : 0;
}

// A format is "config:10" or "config:24-27".
static uint64_t read_format(const struct td_pt_system *system, const char *term)
{
	TD_AUTO_FREE char *text = td_pt_read_text(DEVICE "format/%s", system->sys_root, term);
	uint64_t low, high;
	if (!text || !td_starts_with(text, "config:") ||
	    !td_pt_parse_pair(text + strlen("config:"), '-', &low, &high) || low > high ||
	    high > 63)
		return 0;
	return UINT64_MAX >> (63 - (high - low)) << low;
}

struct td_error *td_pt_pmu_read(const struct td_pt_system *system, struct td_pt_pmu *ret)
{
	struct td_pt_pmu pmu = {
		.type = (uint32_t)read_number(system, "type", 10),
		.formats = { .pt = read_format(system, "pt"),
			     .branch = read_format(system, "branch"),
			     .tsc = read_format(system, "tsc"),
			     .mtc = read_format(system, "mtc"),
			     .mtc_period = read_format(system, "mtc_period"),
			     .psb_period = read_format(system, "psb_period") },
		.nominal_ratio = (uint8_t)read_number(system, "max_nonturbo_ratio", 10),
	};
	if (!pmu.type)
		return td_pt_explain_absence(system);
	if (pmu.formats.psb_period && read_number(system, "caps/psb_cyc", 16))
		pmu.psb_periods = read_number(system, "caps/psb_periods", 16);
	if (pmu.formats.mtc && pmu.formats.mtc_period && read_number(system, "caps/mtc", 16))
		pmu.mtc_periods = read_number(system, "caps/mtc_periods", 16);

	TD_AUTO_FREE char *ratio = td_pt_read_text(DEVICE "tsc_art_ratio", system->sys_root);
	uint64_t numerator, denominator;
	if (ratio && td_pt_parse_pair(ratio, ':', &numerator, &denominator) && numerator) {
		pmu.ctc_ratio_numerator = (uint32_t)numerator;
		pmu.ctc_ratio_denominator = (uint32_t)denominator;
	}
	*ret = pmu;
	return NULL;
}

struct td_error *td_pt_round_buffer(uint64_t bytes, uint64_t *ret)
{
	if (bytes > MAX_BUFFER_BYTES)
		return td_error_new(TD_BAD_ARGUMENT, "the buffer size is %s; the most is %s",
				    td_format_size(bytes).text,
				    td_format_size(MAX_BUFFER_BYTES).text);
	for (*ret = MIN_BUFFER_BYTES; *ret < bytes;)
		*ret *= 2;
	return NULL;
}

// The greatest period in `allowed` that is at most `wanted`, or else the least one.
static unsigned choose_period(uint64_t allowed, unsigned wanted)
{
	uint64_t up_to = allowed & ((2UL << TD_MIN(wanted, 15)) - 1);
	return (unsigned)(up_to ? 63 - __builtin_clzl(up_to) : __builtin_ctzl(allowed));
}

static uint64_t term(uint64_t format, uint64_t value)
{
	return format ? value << __builtin_ctzl(format) & format : 0;
}

// Decoding starts at a PSB, so even the smallest ring must hold a whole period once it has wrapped.
static struct td_error *choose_psb_period(const struct td_pt_pmu *pmu,
					  const struct td_collect_config *config,
					  uint64_t buffer_bytes, unsigned *ret)
{
	for (size_t i = 0; i < config->thread_count; i++) {
		uint64_t own_bytes;
		TD_TRY(td_pt_round_buffer(config->threads[i].buffer_bytes ?: buffer_bytes,
					  &own_bytes));
		buffer_bytes = TD_MIN(buffer_bytes, own_bytes);
	}
	uint64_t wanted = config->psb_period_bytes ?: TD_MIN(DEFAULT_PSB_BYTES, buffer_bytes / 4);
	unsigned doublings = (unsigned)(63 - __builtin_clzl(wanted / MIN_PSB_BYTES ?: 1));
	*ret = choose_period(pmu->psb_periods | 1, doublings);
	if (MIN_PSB_BYTES << *ret > buffer_bytes / 2)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"a PSB period of %s is over half the buffer size of %s; shorten the period, or enlarge the buffer",
			td_format_size(MIN_PSB_BYTES << *ret).text,
			td_format_size(buffer_bytes).text);
	return NULL;
}

// Without MTC packets, time would stand still from one PSB to the next.
static uint64_t configure_time(const struct td_pt_pmu *pmu, struct td_clock *clock)
{
	clock->nominal_ratio = pmu->nominal_ratio;
	if (!pmu->mtc_periods || !pmu->ctc_ratio_denominator)
		return pmu->formats.tsc;
	clock->mtc_period = (uint8_t)choose_period(pmu->mtc_periods, WANTED_MTC_PERIOD);
	clock->ctc_ratio_numerator = pmu->ctc_ratio_numerator;
	clock->ctc_ratio_denominator = pmu->ctc_ratio_denominator;
	return pmu->formats.tsc | pmu->formats.mtc |
	       term(pmu->formats.mtc_period, clock->mtc_period);
}

struct td_error *td_pt_pmu_configure(const struct td_pt_pmu *pmu,
				     const struct td_collect_config *config,
				     struct td_collect_settings *settings,
				     struct perf_event_attr *attr, struct td_clock *clock)
{
	settings->tsc = !config->no_tsc && pmu->formats.tsc;
	if (settings->per_cpu && !settings->tsc)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"tracing per CPU needs timestamps, to tell the threads apart; leave TSC on");
	if (settings->per_cpu && config->thread_count)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"tracing per CPU takes in the whole process; choose either threads or per-CPU mode");
	unsigned psb_period;
	TD_TRY(choose_psb_period(pmu, config, settings->buffer_bytes, &psb_period));
	settings->psb_period_bytes = MIN_PSB_BYTES << psb_period;

	*attr = (struct perf_event_attr){
		.type = pmu->type,
		.size = sizeof(*attr),
		.config = term(pmu->formats.psb_period, psb_period),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_user = config->kernel,
		.exclude_kernel = !config->kernel,
		.exclude_hv = 1,
	};
	// Where `pt` is clear, the kernel traces branches unasked, and refuses `branch`.
	if (pmu->formats.pt && pmu->formats.branch)
		attr->config |= pmu->formats.pt | pmu->formats.branch;
	if (settings->tsc)
		attr->config |= configure_time(pmu, clock);
	return NULL;
}
