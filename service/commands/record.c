// tracedepot record
#include <ctype.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "base/number.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/input/folder.h"
#include "service/output/print.h"
#include "service/recording/destination.h"
#include "service/recording/front.h"
#include "service/recording/project_options.h"
#include "service/recording/signals.h"
#include "service/recording/watch.h"

// As timeout(1) and the shells have them.
enum { EXIT_TIMED_OUT = 124, EXIT_CANNOT_RECORD, EXIT_CANNOT_RUN, EXIT_NOT_FOUND };

struct plan {
	struct td_collect_config config; // points into the next three
	TD_VEC(char *) command;
	TD_VEC(struct td_thread_request) threads;
	struct td_inheritance inheritance;
	struct td_project_options project;
	double passing_share; // the chance that a passing run is kept
};

static void plan_deinit(struct plan *plan)
{
	td_vec_free(&plan->command);
	td_vec_free(&plan->threads);
	td_project_options_deinit(&plan->project);
}

static struct td_error *add_thread(struct plan *plan, const char *text)
{
	const char *colon = strchrnul(text, ':');
	TD_AUTO_FREE char *tid = NULL;
	TD_TRY_ALLOC(tid, strndup(text, (size_t)(colon - text)));
	struct td_thread_request thread = { 0 };
	if (!td_parse_u64(tid, 10, &thread.tid) || !thread.tid ||
	    (*colon && (!td_parse_size(colon + 1, &thread.buffer_bytes) || !thread.buffer_bytes)))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--tid takes one thread's id and perhaps a size, such as 4242 or 4242:16M, not '%s'",
			text);
	return td_vec_push(&plan->threads, thread);
}

static struct td_error *read_target(const struct td_arguments *arguments, struct plan *plan)
{
	struct td_collect_config *config = &plan->config;
	config->pid = td_option_number(arguments, "pid");
	config->kernel = td_option_flag(arguments, "kernel");
	for (size_t i = 0; td_option_item(arguments, "tid", i); i++)
		TD_TRY(add_thread(plan, td_option_item(arguments, "tid", i)));
	config->threads = plan->threads.items;
	config->thread_count = plan->threads.count;
	if (config->thread_count && !config->pid)
		return td_error_new(TD_BAD_ARGUMENT, "--tid needs the --pid of its process");
	if ((arguments->operands.count > 0) + (config->pid > 0) + config->kernel != 1)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"name one thing to record: -- COMMAND, or --pid PID, or --kernel");

	td_vec_each (word, &arguments->operands)
		TD_TRY(td_vec_push(&plan->command, (char *)*word));
	if (plan->command.count)
		TD_TRY(td_vec_push(&plan->command, NULL));
	config->command = plan->command.items;
	return NULL;
}

static struct td_error *read_passing_share(const struct td_arguments *arguments, struct plan *plan)
{
	const char *text = td_option_text(arguments, "keep-passing");
	bool on_failure = td_option_flag(arguments, "on-failure");
	if ((text || on_failure) && !plan->config.command)
		return td_error_new(TD_BAD_ARGUMENT,
				    "--%s needs a command: only that can pass or fail",
				    text ? "keep-passing" : "on-failure");
	plan->passing_share = on_failure ? 0 : 1;
	if (!text)
		return NULL;
	char *end;
	double share = strtod(text, &end);
	bool is_number = end > text && (isdigit((unsigned char)*text) || *text == '.');
	end += strspn(end, " ");
	plan->passing_share = *end == '%' ? share / 100 : share;
	if (!is_number || end[*end == '%'] || plan->passing_share > 1)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--keep-passing takes a fraction from 0 to 1, such as 0.05 or 5%%, not '%s'",
			text);
	return NULL;
}

static struct td_error *read_plan(const struct td_arguments *arguments, struct plan *plan)
{
	plan->config = (struct td_collect_config){
		.buffer_bytes = td_option_number(arguments, "buffer-size"),
		.total_limit_bytes = td_option_number(arguments, "total-size-limit"),
		.per_cpu = td_option_flag(arguments, "per-cpu"),
		.no_tsc = td_option_flag(arguments, "no-tsc"),
		.no_output = td_option_flag(arguments, "no-output"),
		.psb_period_bytes = td_option_number(arguments, "psb-period"),
		.may_run_untraced = true,
	};
	const char *backend = td_option_text(arguments, "backend");
	if (!td_backend_find(backend, &plan->config.backend))
		return td_error_new(TD_BAD_ARGUMENT,
				    "--backend takes " TD_BACKEND_NAMES ", not '%s'", backend);
	TD_TRY(read_target(arguments, plan));
	TD_TRY(td_project_options_read(arguments, &plan->project));
	return read_passing_share(arguments, plan);
}

static void announce(const struct td_watch *watch, const struct td_collect_settings *settings)
{
	struct td_size_text size = td_format_size(settings->buffer_bytes);
	if (settings->keeps_whole_run)
		td_print(stderr,
			 "tracedepot: recording with the %s backend, the whole run up to %s: %s",
			 settings->backend, size.text, settings->why);
	else
		td_print(stderr,
			 "tracedepot: recording with the %s backend, the last %s of each %s: %s",
			 settings->backend, size.text, settings->per_cpu ? "CPU" : "thread",
			 settings->why);
	if (!watch->supervisor.has_command && !watch->timeout_ms)
		td_print(stderr, "tracedepot: press Ctrl-C to stop and keep the trace");
}

static bool is_worth_keeping(const struct td_watch *watch, double passing_share)
{
	if (watch->wait_status || watch->supervisor.timed_out || watch->interrupted ||
	    watch->was_cut_off)
		return true;
	uint32_t draw = 0;
	return getrandom(&draw, sizeof(draw), 0) == sizeof(draw) ? draw < passing_share * 0x1p32 :
								   passing_share > 0;
}

static struct td_error *take_snapshot(const struct plan *plan, struct td_watch *watch,
				      char **scratch, struct td_bundle *ret)
{
	if (!*scratch)
		TD_TRY(td_scratch_new(scratch));
	TD_TRY(td_supervisor_snapshot(&watch->supervisor, *scratch, ret));
	TD_TRY(td_project_attach(&plan->project, &plan->config, *scratch, ret));
	if (watch->interrupted && ret->recording.has_exit_status && !ret->recording.exit_status)
		return td_warn(
			&ret->warnings, "interrupted",
			"the command was told to stop, so its status of 0 does not mean that it passed");
	if (!watch->was_cut_off)
		return NULL;
	return td_warn(&ret->warnings, "interrupted",
		       "tracedepot record was killed, as by a test runner's time limit: the trace "
		       "ends where the command stood then");
}

static int status_for(const struct td_error *err)
{
	if (err->code == TD_NO_PROGRAM)
		return EXIT_NOT_FOUND;
	return err->code == TD_CANNOT_RUN ? EXIT_CANNOT_RUN : EXIT_CANNOT_RECORD;
}

static void watch_deinit(struct td_watch *watch)
{
	td_supervisor_deinit(&watch->supervisor);
}

// Fails only if recording does not begin. The status is in the form of waitpid()'s.
static struct td_error *record_and_keep(const struct td_arguments *arguments, int *ret_status)
{
	TD_CLEANUP(plan_deinit) struct plan plan = { 0 };
	TD_TRY(read_plan(arguments, &plan));
	td_inheritance_save(&plan.inheritance);
	td_signals_catch();
	if (plan.config.command) {
		plan.config.inheritance = &plan.inheritance;
		plan.config.leaves_session = true;
		TD_TRY(td_front_split(EXIT_CANNOT_RECORD));
	}
	TD_CLEANUP(td_destination_close) struct td_destination destination = { 0 };
	TD_TRY(td_destination_open(arguments, td_signals_pending(), &destination));
	TD_CLEANUP(td_scratch_freep) char *scratch = NULL;
	// A command runs whether or not its trace can be kept.
	if (!plan.config.command)
		TD_TRY(td_scratch_new(&scratch));
	if (plan.passing_share == 1)
		plan.config.saving_folder = destination.folder ?: td_temporary_folder();
	TD_CLEANUP(watch_deinit)
	struct td_watch watch = {
		.timeout_ms = td_option_number(arguments, "timeout"),
		.grace_ms = td_option_number(arguments, "kill-after"),
	};
	struct td_supervisor *supervisor = &watch.supervisor;
	TD_TRY(td_supervisor_start(supervisor, &plan.config, watch.timeout_ms));
	const struct td_collect_settings *settings = td_collector_settings(supervisor->collector);
	if (!settings->backend)
		td_print(stderr, "tracedepot: warning: the command runs without a trace: %s",
			 settings->why);
	else if (!destination.quiet)
		announce(&watch, settings);
	td_watch_run(&watch);
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	bool kept = settings->backend && is_worth_keeping(&watch, plan.passing_share) &&
		    td_succeeded(td_error_wrap(take_snapshot(&plan, &watch, &scratch, &bundle),
					       "cannot read the trace")) &&
		    td_destination_keep(&destination, &bundle);

	if (!supervisor->has_command)
		*ret_status = W_EXITCODE(kept ? EXIT_SUCCESS : EXIT_FAILURE, 0);
	else
		*ret_status =
			supervisor->timed_out ? W_EXITCODE(EXIT_TIMED_OUT, 0) : watch.wait_status;
	return NULL;
}

static struct td_error *record(const struct td_arguments *arguments)
{
	int status = 0;
	struct td_error *err = record_and_keep(arguments, &status);
	if (err && err->code == TD_BAD_ARGUMENT)
		return err;
	if (err)
		status = W_EXITCODE(status_for(err), 0);
	td_succeeded(err);
	td_front_exit_as(status);
}

static const struct td_option options[] = {
	TD_DESTINATION_OPTIONS,
	{ "on-failure", NULL, "keep the trace only if the command fails", TD_OPTION_FLAG },
	{ "keep-passing", "FRACTION", "as --on-failure, but keep this share of passing runs too" },
	{ "timeout", "TIME", "stop after this long, and keep the trace", TD_OPTION_DURATION },
	{ "kill-after", "TIME", "how long a stopped command may take to end", TD_OPTION_DURATION,
	  "2s" },
	{ "backend", "NAME", TD_BACKEND_NAMES, .fallback = "auto" },
	{ "buffer-size", "SIZE", "keep only the last of each thread or CPU", TD_OPTION_SIZE },
	{ "total-size-limit", "SIZE", "a limit for all threads together; the translator's is 8G",
	  TD_OPTION_SIZE },
	{ "psb-period", "SIZE", "the distance between points where decoding can start",
	  TD_OPTION_SIZE },
	{ "no-tsc", NULL, "leave out timestamps", TD_OPTION_FLAG },
	{ "per-cpu", NULL, "one buffer for each CPU, not each thread", TD_OPTION_FLAG },
	{ "pid", "PID", "record a running process", TD_OPTION_NUMBER, .letter = 'p' },
	{ "tid", "TID[:SIZE]", "only this thread of it, with its buffer's size", TD_OPTION_LIST },
	{ "kernel", NULL, "record the kernel, on every CPU", TD_OPTION_FLAG },
	{ "no-output", NULL, "keep no copy of what the command writes", TD_OPTION_FLAG },
	TD_PROJECT_OPTIONS,
	{ "quiet", NULL, "print only trouble, and where the trace went", TD_OPTION_FLAG,
	  .letter = 'q' },
	{ 0 },
};

const struct td_command td_record_command = {
	.name = "record",
	.operands = "[--] COMMAND...",
	.max_operands = SIZE_MAX,
	.runs_operands = true,
	.summary = "Run a command, and record every instruction",
	.details =
		"It uses Intel PT where the CPU has it, and elsewhere the translator, or for a 32-bit\n"
		"program the emulator. If none of them can, COMMAND runs without a trace. Without\n"
		"--output or --push, the trace goes into a new folder here. --pid or --kernel takes the\n"
		"place of COMMAND, and needs Intel PT.\n\n"
		"It exits as COMMAND did, even if the upload fails; or with 124 after --timeout, 125 if\n"
		"it cannot record, 126 if COMMAND cannot be run, and 127 if that is not found.\n\n"
		"  tracedepot record --push http://127.0.0.1:8734 --on-failure -- ./my_test\n",
	.options = options,
	.run = record,
};
