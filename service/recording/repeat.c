#include "service/recording/repeat.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "service/output/print.h"
#include "service/recording/front.h"
#include "service/recording/report.h"
#include "service/recording/round.h"
#include "service/recording/signals.h"
#include "service/recording/streams.h"
#include "store/model/baseline.h"

#define KEPT_ROUNDS (TD_MAX_CHOSEN_BASELINES + 1)

struct series {
	const struct td_record_plan *plan;
	struct td_destination *destination;
	struct td_collect_config config;
	off_t input_position;
	uint64_t count;			     // of rounds that were begun
	struct td_round rounds[KEPT_ROUNDS]; // the latest; a trace is made only of one that is kept
	char id[17];			     // a tag borrows it
};

static void series_deinit(struct series *series)
{
	for (size_t i = 0; i < KEPT_ROUNDS; i++)
		td_round_deinit(&series->rounds[i]);
}

// Rounds count from 1.
static struct td_round *round_at(struct series *series, uint64_t number)
{
	return &series->rounds[number % KEPT_ROUNDS];
}

// So that a failure's seed, given as --seed, brings that round first.
static uint64_t seed_at(const struct series *series, uint64_t number)
{
	return series->plan->config.schedule_seed + number - 1;
}

static struct td_error *start_round(struct series *series)
{
	struct td_round *round = round_at(series, ++series->count);
	td_round_deinit(round);
	round->plan = series->plan;
	series->config.schedule_seed = seed_at(series, series->count);
	TD_CLEANUP(td_streams_restore) struct td_streams streams;
	TD_TRY(td_streams_replace(&streams, series->input_position, false));
	return td_round_start(round, &series->config, series->plan->timeout_ms);
}

static void announce(struct series *series)
{
	const struct td_round *round = round_at(series, 1);
	bool quiet = series->destination->quiet || series->plan->is_silent;
	td_round_announce(round, quiet);
	if (!quiet && td_round_varies_schedule(round))
		td_print(stderr,
			 "tracedepot: up to %" PRIu64
			 " rounds, with schedules from --seed %" PRIu64,
			 series->plan->repeats, seed_at(series, 1));
	else if (!quiet)
		td_print(stderr,
			 "tracedepot: up to %" PRIu64
			 " rounds; only the translator varies their schedules",
			 series->plan->repeats);
}

static char *describe_failure(struct series *series)
{
	TD_AUTO_FREE char *again = NULL;
	if (td_round_varies_schedule(round_at(series, series->count)))
		again = td_format(" To begin with its schedule, give --seed %" PRIu64 ".",
				  seed_at(series, series->count));
	return td_format("Round %" PRIu64 " failed%s.%s", series->count,
			 series->count > 1 ? ", and those before it passed" : "", again ?: "");
}

// The passes go first, so that the failure's explanation finds them.
static void keep_failure(struct series *series)
{
	struct td_destination *destination = series->destination;
	td_print_release();
	td_succeeded(td_random_hex(sizeof(series->id) / 2, series->id) ?:
			     td_submission_offer_tag(&destination->submission, TD_TAG_SERIES,
						     series->id));
	uint64_t passes = TD_MIN(series->count, (uint64_t)KEPT_ROUNDS) - 1;
	if (passes && !destination->quiet)
		td_print(stderr,
			 "tracedepot: keeping %" PRIu64 " of the passes, and then the failure",
			 passes);
	for (; passes; passes--) {
		TD_CLEANUP(td_kept_deinit) struct td_kept pass = { .role = TD_KEPT_BESIDE };
		td_round_keep(round_at(series, series->count - passes), destination, &pass);
	}
	TD_CLEANUP(td_kept_deinit) struct td_kept kept = { 0 };
	td_round_keep(round_at(series, series->count), destination, &kept);
	TD_AUTO_FREE char *remark = describe_failure(series);
	td_test_report_give(&(struct td_test_report){ series->plan, destination,
						      round_at(series, series->count)->result,
						      &kept, remark });
}

// Between two rounds, no command was there to get the signal.
static int take_order_to_stop(void)
{
	return td_front_is_gone() ? SIGKILL : td_signals_take(&(bool){ false });
}

struct td_error *td_repeat(const struct td_record_plan *plan, struct td_destination *destination,
			   int *ret_status)
{
	TD_CLEANUP(series_deinit)
	struct series series = { plan, destination, plan->config, td_input_position() };
	TD_TRY(td_front_split(W_EXITCODE(TD_EXIT_CANNOT_RECORD, 0)));
	// From another session, no later round could join the terminal's group.
	series.config.leaves_session = false;
	series.config.process_group = td_front_leave_group();
	enum td_test_verdict verdict = TD_PASSED;
	while (verdict == TD_PASSED && series.count < plan->repeats) {
		*ret_status = take_order_to_stop();
		if (*ret_status)
			return NULL;
		TD_TRY(start_round(&series));
		if (series.count == 1)
			announce(&series);
		struct td_result result = td_round_finish(round_at(&series, series.count));
		*ret_status = td_result_status(result);
		verdict = td_result_verdict(result, plan);
	}
	if (verdict == TD_FAILED)
		keep_failure(&series);
	else if (verdict == TD_PASSED && !destination->quiet)
		td_print(stderr, "tracedepot: all %" PRIu64 " rounds passed, so no trace is kept",
			 series.count);
	return NULL;
}
