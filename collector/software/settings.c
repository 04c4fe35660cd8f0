#include "collector/software/settings.h"

#include <inttypes.h>

#define DEFAULT_RING_BYTES (UINT64_C(2) << 20)
#define MIN_RING_BYTES UINT64_C(4096)
#define MAX_RING_BYTES (UINT64_C(4) << 30)
#define DEFAULT_PSB_PERIOD_BYTES UINT64_C(4096)
#define MIN_PSB_PERIOD_BYTES UINT64_C(256)
// What precedes a ring's first PSB cannot be decoded. This bounds that share.
#define MIN_PSBS_IN_RING 8

static uint64_t round_up(uint64_t bytes, uint64_t least, uint64_t most)
{
	while (least < bytes && least < most)
		least *= 2;
	return least;
}

struct td_error *td_software_settings(const struct td_collect_config *config, const char *name,
				      struct td_collect_settings *settings)
{
	if (!config->command)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the %s traces only a command that it starts; tracing %s "
				    "takes Intel PT",
				    name, config->kernel ? "the kernel" : "a running process");
	if (config->per_cpu)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the %s has a buffer for each thread; "
				    "per-CPU mode takes Intel PT",
				    name);
	if (config->buffer_bytes > MAX_RING_BYTES)
		return td_error_new(TD_BAD_ARGUMENT, "a buffer holds at most 4 GiB");

	uint64_t limit =
		TD_MIN(config->total_limit_bytes ?: TD_MAX_TOTAL_BYTES, TD_MAX_TOTAL_BYTES);
	uint64_t ring = round_up(config->buffer_bytes ?: DEFAULT_RING_BYTES, MIN_RING_BYTES,
				 MAX_RING_BYTES);
	while (!config->buffer_bytes && ring > limit && ring > MIN_RING_BYTES)
		ring /= 2;
	if (ring > limit)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the total limit of %" PRIu64 " bytes is less than one buffer "
				    "of %" PRIu64,
				    limit, ring);
	settings->buffer_bytes = ring;
	settings->total_limit_bytes = config->total_limit_bytes ? limit : 0;
	settings->psb_period_bytes = round_up(config->psb_period_bytes ?: DEFAULT_PSB_PERIOD_BYTES,
					      MIN_PSB_PERIOD_BYTES, ring / MIN_PSBS_IN_RING);
	settings->per_cpu = false;
	settings->tsc = !config->no_tsc;
	return NULL;
}

struct td_error *td_software_refuse_thread(const char *name, uint64_t tid, struct td_error *unknown,
					   bool is_tracing)
{
	TD_TRY(td_error_wrap(unknown, "the %s traces a thread from its start or not at all", name));
	if (is_tracing)
		return td_error_new(TD_CONFLICT, "thread %" PRIu64 " is traced already", tid);
	return td_error_new(TD_CONFLICT,
			    "thread %" PRIu64
			    " was traced already, and the %s cannot take it up again",
			    tid, name);
}
