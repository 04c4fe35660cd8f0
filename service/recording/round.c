#include "service/recording/round.h"

#include "base/number.h"
#include "service/input/folder.h"
#include "service/output/print.h"
#include "service/recording/front.h"

struct td_error *td_round_start(struct td_round *round, const struct td_collect_config *config,
				uint64_t timeout_ms)
{
	// A command runs whether or not its trace can be kept.
	if (!config->command)
		TD_TRY(td_scratch_new(&round->scratch));
	round->watch =
		(struct td_watch){ .timeout_ms = timeout_ms, .grace_ms = round->plan->grace_ms };
	TD_TRY(td_supervisor_start(&round->watch.supervisor, config, timeout_ms));
	td_front_watch_command(true);
	return NULL;
}

void td_round_deinit(struct td_round *round)
{
	td_supervisor_deinit(&round->watch.supervisor);
	td_scratch_freep(&round->scratch);
	round->scratch = NULL;
}

static const struct td_collect_settings *settings_of(const struct td_round *round)
{
	return td_collector_settings(round->watch.supervisor.collector);
}

static bool is_traced(const struct td_round *round)
{
	return settings_of(round)->backend;
}

bool td_round_varies_schedule(const struct td_round *round)
{
	return settings_of(round)->schedule_seed;
}

void td_round_announce(const struct td_round *round, bool quiet)
{
	const struct td_watch *watch = &round->watch;
	const struct td_collect_settings *settings = settings_of(round);
	if (!settings->backend)
		td_print(stderr, "tracedepot: warning: the command runs without a trace: %s",
			 settings->why);
	if (settings->lacks_memory)
		td_print(
			stderr,
			"tracedepot: warning: no memory will be kept: only the translator keeps it, and this command takes the %s backend",
			settings->backend);
	if (!settings->backend || quiet)
		return;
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

struct td_result td_round_finish(struct td_round *round)
{
	struct td_watch *watch = &round->watch;
	td_watch_run(watch);
	round->result = (struct td_result){ watch->wait_status, watch->supervisor.timed_out,
					    watch->interrupted || watch->was_cut_off };
	return round->result;
}

// Where the exit status alone would mislead.
static struct td_error *add_warnings(const struct td_round *round, struct td_bundle *bundle)
{
	const struct td_recording *recording = &bundle->recording;
	bool looks_passed = recording->has_exit_status && !recording->exit_status;
	if (round->watch.interrupted && looks_passed)
		TD_TRY(td_warn(
			&bundle->warnings, "interrupted",
			"the command was told to stop, so its status of 0 does not mean that it passed"));
	if (round->watch.was_cut_off)
		return td_warn(
			&bundle->warnings, "interrupted",
			"tracedepot record was killed, as by a test runner's time limit: the trace ends where the command stood then");
	if (round->plan->expects_failure && looks_passed)
		return td_warn(&bundle->warnings, "unexpected-pass",
			       "the command was expected to fail, so its status of 0 is a failure");
	if (td_result_verdict(round->result, round->plan) != TD_EXCUSED)
		return NULL;
	return td_warn(&bundle->warnings, "excused", "status %d is no failure: the test %s",
		       (int)recording->exit_status,
		       round->plan->skips[recording->exit_status] ? "was skipped" :
								    "is expected to fail");
}

static struct td_error *take_snapshot(struct td_round *round, struct td_bundle *ret)
{
	if (!round->scratch)
		TD_TRY(td_scratch_new(&round->scratch));
	TD_TRY(td_supervisor_snapshot(&round->watch.supervisor, round->scratch, ret));
	if (td_result_verdict(round->result, round->plan) != TD_FAILED)
		td_bundle_drop_memory(ret);
	TD_TRY(td_project_attach(&round->plan->project, &round->plan->config, round->scratch, ret));
	return add_warnings(round, ret);
}

bool td_round_keep(struct td_round *round, struct td_destination *destination, struct td_kept *ret)
{
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	return is_traced(round) &&
	       td_succeeded(
		       td_error_wrap(take_snapshot(round, &bundle), "cannot read the trace")) &&
	       td_destination_keep(destination, &bundle, ret);
}
