#include "service/recording/rerun.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/output/print.h"
#include "service/recording/baseline.h"
#include "service/recording/front.h"
#include "service/recording/native.h"
#include "service/recording/report.h"
#include "service/recording/round.h"
#include "service/recording/streams.h"

// Without --timeout, a second run that hangs would hold up a job whose verdict is known.
#define SECOND_RUN_BASE_MS 60000
#define SECOND_RUN_FACTOR 20
// How long a runner's own first run took is not known.
#define AFTER_RUNNER_MS 1200000

struct first_run {
	struct td_result result;
	off_t input_position;
	uint64_t took_ms;
};

static struct td_error *start_second(struct td_round *round, const struct first_run *first,
				     const struct td_destination *destination)
{
	TD_TRY(td_front_split(td_result_status(first->result)));
	struct td_collect_config config = round->plan->config;
	config.may_run_untraced = false;
	config.saving_folder = destination->folder ?: td_temporary_folder();
	TD_CLEANUP(td_streams_restore) struct td_streams streams;
	TD_TRY(td_streams_replace(&streams, first->input_position, true));
	uint64_t limit_ms = first->result.is_hearsay ?
				    AFTER_RUNNER_MS :
				    SECOND_RUN_BASE_MS + SECOND_RUN_FACTOR * first->took_ms;
	return td_round_start(round, &config, round->plan->timeout_ms ?: limit_ms);
}

static bool is_input_piped(void)
{
	struct stat st;
	return fstat(STDIN_FILENO, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode));
}

// What to say of a second run that did not end as the first, or NULL.
static char *compare(const struct td_record_plan *plan, struct td_result first,
		     struct td_result second)
{
	if (first.is_hearsay ? td_result_verdict(second, plan) == TD_FAILED :
			       td_result_status(first) == td_result_status(second))
		return NULL;
	const char *caveat =
		is_input_piped() ? " If it reads standard input, the second run had none." : "";
	if (td_result_verdict(second, plan) != TD_FAILED)
		return td_format(
			"The test is flaky: it did not fail again, so the trace does not show the failure. To catch that, try --repeat 100.%s",
			caveat);
	return td_format("The trace is of a second run, which ended otherwise: it %s.%s",
			 td_result_describe(second).text, caveat);
}

static void record_second(const struct td_record_plan *plan, struct td_destination *destination,
			  const struct first_run *first)
{
	TD_CLEANUP(td_round_deinit) struct td_round round = { plan };
	TD_CLEANUP(td_kept_deinit) struct td_kept kept = { 0 };
	TD_AUTO_FREE char *remark = NULL;
	struct td_test_report report = { plan, destination, first->result, &kept };
	if (td_succeeded(td_error_wrap(start_second(&round, first, destination),
				       "cannot record a second run"))) {
		struct td_result second = td_round_finish(&round);
		report.remark = remark = compare(plan, first->result, second);
		report.is_flaky = td_result_verdict(second, plan) != TD_FAILED;
		if (report.is_flaky)
			td_succeeded(
				td_submission_offer_tag(&destination->submission, "flaky", "true"));
		td_round_keep(&round, destination, &kept);
	}
	td_test_report_give(&report);
}

// If the second run does not pass too, the test may only be one that cannot run twice, or cannot be
// recorded. Nothing is said or kept then.
static void record_pass(const struct td_record_plan *plan, struct td_destination *destination,
			const struct first_run *first)
{
	bool is_drawn = td_record_plan_draws_pass(plan);
	if (!is_drawn && !td_baseline_is_wanted(plan, destination))
		return;
	TD_CLEANUP(td_round_deinit) struct td_round round = { plan };
	TD_CLEANUP(td_kept_deinit) struct td_kept kept = { 0 };
	if (!td_succeeded(start_second(&round, first, destination)) ||
	    td_result_verdict(td_round_finish(&round), plan) != TD_PASSED)
		return;
	if (is_drawn)
		td_round_keep(&round, destination, &kept);
	else
		td_baseline_give(&round, destination);
}

struct td_error *td_rerun(const struct td_record_plan *plan, struct td_destination *destination,
			  int *ret_status)
{
	struct first_run first = { .input_position = td_input_position() };
	uint64_t began_ms = td_monotonic_ms();
	if (plan->first_run)
		first.result =
			(struct td_result){ W_EXITCODE(plan->first_run == TD_FIRST_FAILED, 0),
					    .is_hearsay = true };
	else
		TD_TRY(td_native_run(plan, &first.result));
	first.took_ms = td_monotonic_ms() - began_ms;
	*ret_status = td_result_status(first.result);
	enum td_test_verdict verdict = td_result_verdict(first.result, plan);
	if (first.result.was_stopped)
		return NULL;
	if (verdict == TD_PASSED)
		record_pass(plan, destination, &first);
	if (verdict != TD_FAILED)
		return NULL;
	td_print_release();
	if (!destination->quiet && !plan->first_run)
		td_print(stderr, "tracedepot: the command %s, so it runs again to be recorded",
			 td_result_describe(first.result).text);
	record_second(plan, destination, &first);
	return NULL;
}
