// tracedepot record
#include <sys/wait.h>

#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"
#include "service/recording/baseline.h"
#include "service/recording/front.h"
#include "service/recording/repeat.h"
#include "service/recording/report.h"
#include "service/recording/rerun.h"
#include "service/recording/round.h"
#include "service/recording/signals.h"

static int status_for(const struct td_error *err)
{
	if (err->code == TD_NO_PROGRAM)
		return TD_EXIT_NOT_FOUND;
	return err->code == TD_CANNOT_RUN ? TD_EXIT_CANNOT_RUN : TD_EXIT_CANNOT_RECORD;
}

static struct td_error *record_once(struct td_record_plan *plan, struct td_destination *destination,
				    int *ret_status)
{
	if (plan->config.command)
		TD_TRY(td_front_split(W_EXITCODE(TD_EXIT_CANNOT_RECORD, 0)));
	bool is_drawn = td_record_plan_draws_pass(plan);
	if (is_drawn)
		plan->config.saving_folder = destination->folder ?: td_temporary_folder();
	TD_CLEANUP(td_round_deinit) struct td_round round = { plan };
	TD_TRY(td_round_start(&round, &plan->config, plan->timeout_ms));
	td_round_announce(&round, destination->quiet || plan->is_silent);
	struct td_result result = td_round_finish(&round);
	*ret_status = td_result_status(result);

	TD_CLEANUP(td_kept_deinit) struct td_kept kept = { 0 };
	enum td_test_verdict verdict = td_result_verdict(result, plan);
	if (!plan->config.command) {
		bool is_kept = td_round_keep(&round, destination, &kept);
		*ret_status = W_EXITCODE(is_kept ? EXIT_SUCCESS : EXIT_FAILURE, 0);
	} else if (verdict == TD_FAILED) {
		td_print_release();
		td_round_keep(&round, destination, &kept);
		td_test_report_give(&(struct td_test_report){ plan, destination, result, &kept });
	} else if (verdict == TD_PASSED ? is_drawn : !plan->is_for_failures) {
		td_round_keep(&round, destination, &kept);
	} else if (verdict == TD_PASSED && td_baseline_is_wanted(plan, destination)) {
		td_baseline_give(&round, destination);
	}
	return NULL;
}

// Fails only if the command does not begin. The status is in the form of waitpid()'s.
static struct td_error *record_and_keep(const struct td_arguments *arguments, int *ret_status)
{
	TD_CLEANUP(td_record_plan_deinit) struct td_record_plan plan = { 0 };
	TD_TRY(td_record_plan_read(arguments, &plan));
	if (td_option_text(arguments, "log"))
		td_print_divert(td_option_text(arguments, "log"));
	td_inheritance_save(&plan.inheritance);
	td_signals_catch();
	if (plan.config.command) {
		plan.config.inheritance = &plan.inheritance;
		plan.config.leaves_session = true;
	}
	if (plan.is_silent)
		td_print_hold();
	TD_CLEANUP(td_destination_close) struct td_destination destination = { 0 };
	TD_TRY(td_destination_open(arguments, plan.is_silent, &destination));
	if (plan.repeats)
		return td_repeat(&plan, &destination, ret_status);
	if (plan.reruns)
		return td_rerun(&plan, &destination, ret_status);
	return record_once(&plan, &destination, ret_status);
}

static struct td_error *record(const struct td_arguments *arguments)
{
	int status = 0;
	struct td_error *err = record_and_keep(arguments, &status);
	if (err)
		td_print_release();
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
	{ "rerun", NULL, "run it untraced, and record a second run only if that fails",
	  TD_OPTION_FLAG },
	{ "after", "VERDICT", "as --rerun, if a test runner's own run has passed or failed" },
	{ "repeat", "N", "record up to N runs with varied schedules, until one fails",
	  TD_OPTION_NUMBER },
	{ "seed", "N", "the schedule of the first of those (default: a random one)",
	  TD_OPTION_NUMBER },
	{ "skip-status", "N,...", "exit statuses of a skipped test, or none", .fallback = "77" },
	{ "expect-failure", NULL, "the test is meant to exit with a status other than 0",
	  TD_OPTION_FLAG },
	{ "keep-passing", "FRACTION",
	  "keep this share of passing runs besides the failures; 0 keeps no baselines" },
	{ "timeout", "TIME", "stop after this long, and keep the trace", TD_OPTION_DURATION },
	{ "kill-after", "TIME", "how long a stopped command may take to end", TD_OPTION_DURATION,
	  "2s" },
	{ "backend", "NAME", TD_BACKEND_NAMES, .fallback = "auto" },
	{ "buffer-size", "SIZE", "keep only the last of each thread or CPU", TD_OPTION_SIZE },
	{ "total-size-limit", "SIZE", "a limit for all threads together; 8G but for the emulator",
	  TD_OPTION_SIZE },
	{ "psb-period", "SIZE", "the distance between points where decoding can start",
	  TD_OPTION_SIZE },
	{ "no-tsc", NULL, "leave out timestamps", TD_OPTION_FLAG },
	{ "per-cpu", NULL, "one buffer for each CPU, not each thread", TD_OPTION_FLAG },
	{ "pid", "PID", "record a running process", TD_OPTION_NUMBER, .letter = 'p' },
	{ "tid", "TID[:SIZE]", "only this thread of it, with its buffer's size", TD_OPTION_LIST },
	{ "kernel", NULL, "record the kernel, on every CPU", TD_OPTION_FLAG },
	{ "no-output", NULL, "keep no copy of what the command writes", TD_OPTION_FLAG },
	{ "keep-memory", NULL, "keep registers and memory too, at a crash or a time-out",
	  TD_OPTION_FLAG },
	{ "memory-limit", "SIZE", "the most that --keep-memory keeps (default: 256M)",
	  TD_OPTION_SIZE },
	TD_PROJECT_OPTIONS,
	{ "log", "FILE", "append our own messages to this file, not to standard error" },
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
		"It uses Intel PT where that can keep the whole run, and elsewhere the translator, or for\n"
		"a 32-bit program the emulator. If none can, COMMAND runs without a trace. Without\n"
		"--output or --push, the trace goes into a new folder here. --pid or --kernel takes the\n"
		"place of COMMAND, and needs Intel PT.\n\n"
		"It exits as COMMAND did, even if the upload fails; or with 124 after --timeout, 125 if\n"
		"it cannot record, 126 if COMMAND cannot be run, and 127 if that is not found.\n\n"
		"  tracedepot record --push http://127.0.0.1:8734 --rerun -- ./my_test\n",
	.options = options,
	.run = record,
};
