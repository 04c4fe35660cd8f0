#include "collector/intel_pt/allowance.h"

#include <linux/capability.h>
#include <sys/resource.h>

#include "base/number.h"
#include "collector/intel_pt/proc.h"
#include "collector/intel_pt/rings.h"

#define THREAD_DATA_BYTES (64UL << 10)
#define MIN_CPU_DATA_BYTES (128UL << 10)
#define MAX_CPU_DATA_BYTES (1UL << 20)

#define WANTED_THREAD_BYTES (2UL << 20)
#define WANTED_CPU_BYTES (4UL << 20)
// The kernel clears each ring before the command can start, so many CPUs get smaller ones.
#define WANTED_DRAINED_BYTES (8UL << 20)
#define WANTED_DRAINED_TOTAL_BYTES (128UL << 20)
#define LEAST_WANTED_DRAINED_BYTES (1UL << 20)
// Room is left for threads to come: half as many again, and so many in all at least.
#define LEAST_EXPECTED_THREADS 24UL

void td_pt_raise_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_MEMLOCK };
	for (size_t i = 0; i < TD_COUNT(resources); i++) {
		struct rlimit limit;
		if (getrlimit(resources[i], &limit) == 0)
			setrlimit(resources[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
}

size_t td_pt_data_ring_bytes(bool is_for_cpu, size_t aux_bytes)
{
	return is_for_cpu ? TD_MIN(TD_MAX(aux_bytes / 8, MIN_CPU_DATA_BYTES), MAX_CPU_DATA_BYTES) :
			    THREAD_DATA_BYTES;
}

// What follows `label` in a file of procfs, or NULL.
static const char *after(const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;
	return found ? found + strlen(label) : NULL;
}

// A capability counts only in the first user namespace, which maps every id.
static bool is_exempt(const struct td_pt_system *system)
{
	TD_AUTO_FREE char *status = td_pt_read_text("%s/self/status", system->proc_root);
	TD_AUTO_FREE char *ids = td_pt_read_text("%s/self/uid_map", system->proc_root);
	uint64_t capabilities = strtoull(after(status, "\nCapEff:") ?: "", NULL, 16);
	return (capabilities >> CAP_IPC_LOCK & 1 && (!ids || strstr(ids, "4294967295"))) ||
	       td_pt_paranoia(system) < 0;
}

// The share for each CPU is common to all of the user's processes, so less may be left.
static uint64_t lockable_bytes(const struct td_pt_system *system, size_t cpus)
{
	TD_AUTO_FREE char *limits = td_pt_read_text("%s/self/limits", system->proc_root);
	TD_AUTO_FREE char *share =
		td_pt_read_text("%s/sys/kernel/perf_event_mlock_kb", system->proc_root);
	const char *own = after(limits, "Max locked memory") ?: "";
	own += strspn(own, " ");
	if (*own == 'u' || is_exempt(system))
		return UINT64_MAX;
	return strtoull(own, NULL, 10) + cpus * (strtoull(share ?: "", NULL, 10) << 10);
}

static uint64_t locked_by(bool is_for_cpu, uint64_t aux_bytes)
{
	return TD_PT_PAGE_BYTES + td_pt_data_ring_bytes(is_for_cpu, aux_bytes) + aux_bytes;
}

struct td_error *td_pt_choose_ring(const struct td_pt_system *system,
				   const struct td_collect_config *config, bool is_drained,
				   uint64_t *ret_bytes)
{
	TD_AUTO_VEC struct td_pt_ids cpus = { 0 }, threads = { 0 };
	TD_TRY(td_pt_list_cpus(system, &cpus));
	if (config->pid)
		TD_TRY(td_pt_list_threads(system, (pid_t)config->pid, &threads));
	bool is_for_cpu = is_drained || config->per_cpu || config->kernel;
	uint64_t count = is_for_cpu ? cpus.list.count :
			 config->thread_count ?
				      config->thread_count :
				      TD_MAX(threads.list.count * 3 / 2, LEAST_EXPECTED_THREADS);
	uint64_t bytes = is_drained ? WANTED_DRAINED_BYTES :
			 is_for_cpu ? WANTED_CPU_BYTES :
				      WANTED_THREAD_BYTES;
	while (is_drained && bytes > LEAST_WANTED_DRAINED_BYTES &&
	       bytes * count > WANTED_DRAINED_TOTAL_BYTES)
		bytes /= 2;
	uint64_t lockable = lockable_bytes(system, cpus.list.count);
	uint64_t total = is_drained ? UINT64_MAX : config->total_limit_bytes ?: UINT64_MAX;
	while (bytes > TD_PT_MIN_DEFAULT_BYTES &&
	       (locked_by(is_for_cpu, bytes) * count > lockable || bytes * count > total))
		bytes /= 2;
	*ret_bytes = bytes;
	return NULL;
}
