#include "collector/backends.h"

#include <stdio.h>
#include <strings.h>

#include "collector/backend.h"
#include "collector/cpuinfo.h"
#include "collector/software/program.h"

const struct td_backend *const td_backends[TD_BACKEND_COUNT] = { &td_intel_pt_backend,
								 &td_translator_backend,
								 &td_emulator_backend };

bool td_backend_find(const char *name, const struct td_backend **ret)
{
	*ret = NULL;
	for (size_t i = 0; i < TD_BACKEND_COUNT; i++)
		if (strcasecmp(name, td_backends[i]->name) == 0)
			*ret = td_backends[i];
	return *ret || strcasecmp(name, "auto") == 0;
}

void td_host_describe(struct td_host *ret)
{
	*ret = (struct td_host){ 0 };
	for (size_t i = 0; i < TD_BACKEND_COUNT; i++) {
		TD_CLEANUP(td_error_freep) struct td_error *err = td_backends[i]->probe();
		struct td_backend_info *info = &ret->backends[i];
		*info = (struct td_backend_info){ td_backends[i]->name, !err };
		snprintf(info->reason, sizeof(info->reason), "%s", err ? err->message : "");
	}
	td_error_free(td_cpu_info_read("/proc/cpuinfo", &ret->cpu_info));
}

static struct td_error *create(const struct td_backend *backend,
			       const struct td_collect_config *config, struct td_launch *launch,
			       struct td_collect_settings *settings, void **ret_state,
			       const struct td_backend **ret)
{
	settings->lacks_memory = config->memory_limit_bytes && !backend->keep_memory;
	settings->backend = backend->name;
	*ret = backend;
	return backend->create(config, launch, settings, ret_state);
}

// One that cannot be inspected is left to the backend to complain of.
static const struct td_backend *software_for(const struct td_collect_config *config,
					     const char *path)
{
	TD_CLEANUP(td_program_deinit) struct td_program program = { 0 };
	td_error_free(td_program_find(&program, config->directory, path));
	return program.is_32_bit ? &td_emulator_backend : &td_translator_backend;
}

// What the translator would do for this command, and Intel PT cannot.
static const char *find_pt_shortfall(const struct td_collect_config *config,
				     const struct td_launch *launch)
{
	if (config->per_cpu ||
	    (!config->no_tsc && !config->schedule_seed && !config->memory_limit_bytes) ||
	    software_for(config, launch->path) != &td_translator_backend)
		return NULL;
	TD_CLEANUP(td_error_freep) struct td_error *absence = td_translator_backend.probe();
	if (absence)
		return NULL;
	if (config->memory_limit_bytes)
		return "Intel PT cannot keep memory";
	return config->no_tsc ?
		       "without timestamps, Intel PT would miss the start of each thread and child" :
		       "Intel PT cannot vary the schedule from round to round";
}

static struct td_error *create_software(const struct td_collect_config *config,
					struct td_launch *launch, const char *why,
					struct td_collect_settings *settings, void **ret_state,
					const struct td_backend **ret)
{
	snprintf(settings->why, sizeof(settings->why), "%s", why);
	const struct td_backend *backend = software_for(config, launch->path);
	TD_TRY(td_error_wrap(backend->probe(), "%s; nor can the %s be used", why, backend->name));
	return create(backend, config, launch, settings, ret_state, ret);
}

struct td_error *td_backend_create(const struct td_collect_config *config, struct td_launch *launch,
				   const struct td_error *pt_refusal,
				   struct td_collect_settings *settings, void **ret_state,
				   const struct td_backend **ret)
{
	if (pt_refusal) {
		struct td_collect_config per_thread = *config;
		per_thread.per_cpu = false;
		return create_software(&per_thread, launch, pt_refusal->message, settings,
				       ret_state, ret);
	}
	const struct td_backend *backend = config->backend ?: &td_intel_pt_backend;
	TD_CLEANUP(td_error_freep) struct td_error *refusal = backend->probe();
	if (!config->backend && launch) {
		const char *why = refusal ? refusal->message : find_pt_shortfall(config, launch);
		if (why)
			return create_software(config, launch, why, settings, ret_state, ret);
	}
	if (refusal && !config->backend)
		return td_error_wrap(TD_TAKE(refusal), "only Intel PT can trace %s",
				     config->kernel ? "the kernel" : "a running process");
	if (refusal)
		return TD_TAKE(refusal);
	snprintf(settings->why, sizeof(settings->why), "%s",
		 config->backend ? "it was asked for" : "this processor has Intel PT");
	return create(backend, config, launch, settings, ret_state, ret);
}
