#include "collector/backends.h"

#include <stdio.h>
#include <strings.h>

#include "collector/backend.h"
#include "collector/cpuinfo.h"

// In the order of preference.
static const struct td_backend *const backends[TD_BACKEND_COUNT] = { &td_intel_pt_backend,
								     &td_emulator_backend };

bool td_backend_find(const char *name, const struct td_backend **ret)
{
	*ret = NULL;
	for (size_t i = 0; i < TD_BACKEND_COUNT; i++)
		if (strcasecmp(name, backends[i]->name) == 0)
			*ret = backends[i];
	return *ret || strcasecmp(name, "auto") == 0;
}

void td_host_describe(struct td_host *ret)
{
	*ret = (struct td_host){ 0 };
	for (size_t i = 0; i < TD_BACKEND_COUNT; i++) {
		TD_CLEANUP(td_error_freep) struct td_error *err = backends[i]->probe();
		struct td_backend_info *info = &ret->backends[i];
		*info = (struct td_backend_info){ backends[i]->name, !err };
		snprintf(info->reason, sizeof(info->reason), "%s", err ? err->message : "");
	}
	td_error_free(td_cpu_info_read("/proc/cpuinfo", &ret->cpu_info));
}

struct td_error *td_backend_choose(const struct td_collect_config *config,
				   struct td_collect_settings *settings,
				   const struct td_backend **ret)
{
	const struct td_backend *backend = config->backend ?: backends[0];
	TD_CLEANUP(td_error_freep) struct td_error *refusal = backend->probe();
	const char *why = config->backend ? "it was asked for" : "this processor has Intel PT";
	if (refusal && config->backend)
		return TD_TAKE(refusal);
	if (refusal && !config->command)
		return td_error_wrap(TD_TAKE(refusal), "only Intel PT can trace %s",
				     config->kernel ? "the kernel" : "a running process");
	if (refusal) {
		why = refusal->message;
		backend = &td_emulator_backend;
		TD_TRY(td_error_wrap(backend->probe(), "%s; nor can the emulator be used", why));
	}
	settings->backend = backend->name;
	snprintf(settings->why, sizeof(settings->why), "%s", why);
	*ret = backend;
	return NULL;
}
