// tracedepot doctor
#include <inttypes.h>
#include <signal.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "collector/backend.h"
#include "service/commands/commands.h"
#include "service/doctor/checkup.h"
#include "service/output/print.h"

#define PER_THREAD_BYTES (256UL << 10) // holds the specimen's run

enum health { UNAVAILABLE, WORKS, FAILED, HEALTH_COUNT };

static void print_host(void)
{
	struct td_host host;
	td_host_describe(&host);
	struct utsname system = { 0 };
	uname(&system);
	const struct td_cpu_info *cpu = &host.cpu_info;
	td_print(stdout,
		 "tracedepot " TD_VERSION " on Linux %s, %s family %u, model %u, stepping %u",
		 system.release, cpu->is_intel ? "Intel" : "CPU", cpu->family, cpu->model,
		 cpu->stepping);
}

static enum health examine(const char *name, struct td_collect_config config)
{
	TD_CLEANUP(td_checkup_deinit) struct td_checkup checkup = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = td_checkup_run(config, &checkup);
	const struct td_collect_settings *settings = &checkup.settings;
	if (err && !settings->backend) {
		td_print(stdout, "%s: unavailable: %s", name, err->message);
		return UNAVAILABLE;
	}
	if (!config.backend)
		td_print(stdout, "%s: takes the %s backend: %s", name, settings->backend,
			 settings->why);
	if (!err) {
		if (config.backend)
			td_print(stdout,
				 "%s: works: all %" PRIu64 " instructions are the expected ones",
				 name, checkup.instructions);
		return WORKS;
	}
	td_print(stdout, "%s: FAILED: %s", name, err->message);
	td_vec_each (warning, &checkup.warnings.list)
		if (!td_text_equal(warning->code, "no-debug-info"))
			td_print(stdout, "  [%s] %s", warning->code, warning->detail);
	return FAILED;
}

static struct td_error *doctor(const struct td_arguments *arguments)
{
	(void)arguments;
	signal(SIGCHLD, SIG_DFL); // or no child could be waited for
	print_host();
	unsigned counts[HEALTH_COUNT] = { 0 };
	for (size_t i = 0; i < TD_BACKEND_COUNT; i++) {
		struct td_collect_config config = { td_backends[i] };
		counts[examine(config.backend->name, config)]++;
		if (config.backend != &td_intel_pt_backend)
			continue;
		// These are the buffers that a running process gets.
		TD_CLEANUP(td_error_freep) struct td_error *absence = config.backend->probe();
		config.no_tsc = true;
		config.buffer_bytes = PER_THREAD_BYTES;
		if (!absence)
			counts[examine("intel-pt, per thread", config)]++;
	}
	counts[examine("auto", (struct td_collect_config){ 0 })]++;
	if (counts[FAILED])
		return td_error_new(
			TD_INTERNAL,
			"a backend did not record the known program rightly; please report all of this output");
	return counts[WORKS] ? NULL : td_error_new(TD_UNAVAILABLE, "no backend can record here");
}

const struct td_command td_doctor_command = {
	.name = "doctor",
	.summary = "Say which backends can record here, and check each on a known program",
	.details =
		"Each backend records a small program that forks, and every decoded instruction is\n"
		"compared with the expected one. One that is unavailable gets the reason and the remedy.\n"
		"No server or compiler is needed, and nothing is kept.\n\n"
		"It exits with 1 if a backend records wrongly, or if none can record.\n",
	.run = doctor,
};
