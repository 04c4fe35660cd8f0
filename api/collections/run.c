// A collection's thread: it arms the collector, polls it, and stores the trace.
#include <poll.h>
#include <signal.h>

#include "api/collections/state.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/unstored.h"

// The longest that a request waits for an idle collector.
#define POLL_MS 20
// A process that is stuck in the kernel must not keep its trace from being stored.
#define KILL_WAIT_MS 5000
// Between tries at storing the trace. Each pause is twice the last.
#define MIN_RETRY_MS 500U
#define MAX_RETRY_MS 10000U

struct run {
	struct td_collection *collection;
	uint64_t deadline_ms;
	bool target_ended;
};

static struct td_error *arm(struct run *run)
{
	struct td_collection *collection = run->collection;
	const struct td_collect_plan *plan = &collection->plan;
	TD_TRY(td_collector_start(&plan->config, &collection->collector));
	run->deadline_ms = plan->timeout_ms ? td_monotonic_ms() + plan->timeout_ms : UINT64_MAX;
	const struct td_collect_settings *settings = td_collector_settings(collection->collector);
	td_log(TD_LOG_INFO, "collection started", td_log_text("id", collection->id),
	       td_log_text("backend", settings->backend),
	       td_log_text("program", plan->config.command ? plan->config.command[0] : NULL));

	TD_LOCK_COLLECTION(collection);
	collection->settings = *settings;
	collection->is_armed = true;
	collection->state = TD_COLLECTION_RECORDING;
	pthread_cond_broadcast(&collection->changed);
	return NULL;
}

static struct td_error *poll_once(struct run *run)
{
	struct td_collection *collection = run->collection;
	td_collection_take_turn(collection);
	struct td_error *err =
		td_collector_poll(collection->collector, POLL_MS, &run->target_ended);
	td_collection_end_turn(collection);
	return err;
}

// Whether the timeout has passed, or an ending at least as strong as `ending` was asked for.
static bool is_due(struct run *run, enum td_ending ending)
{
	struct td_collection *collection = run->collection;
	TD_LOCK_COLLECTION(collection);
	collection->timed_out |= !run->target_ended && td_monotonic_ms() >= run->deadline_ms;
	return collection->timed_out || collection->ending >= ending;
}

static struct td_error *poll_until(struct run *run, enum td_ending ending)
{
	while (!run->target_ended && !is_due(run, ending))
		TD_TRY(poll_once(run));
	return NULL;
}

static bool command_runs(const struct run *run)
{
	return run->collection->plan.config.command && !run->target_ended;
}

static struct td_error *kill_command(struct run *run)
{
	if (command_runs(run))
		td_collector_signal(run->collection->collector, SIGKILL);
	uint64_t deadline_ms = td_monotonic_ms() + KILL_WAIT_MS;
	while (command_runs(run) && td_monotonic_ms() < deadline_ms)
		TD_TRY(poll_once(run));
	return NULL;
}

// Returns the ending that was asked for.
static enum td_ending see_guests_out(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	collection->state = TD_COLLECTION_STORING;
	while (collection->guests)
		pthread_cond_wait(&collection->changed, &collection->lock);
	return collection->ending;
}

static enum td_ending asked_ending(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	return collection->ending;
}

// Looks after the command meanwhile. A shutdown or a delete ends the pause.
static void await_retry(struct run *run, uint64_t pause_ms)
{
	uint64_t until_ms = td_monotonic_ms() + pause_ms;
	while (td_monotonic_ms() < until_ms && asked_ending(run->collection) < TD_ENDING_KILL) {
		if (command_runs(run))
			td_error_free(is_due(run, TD_ENDING_KILL) ? kill_command(run) :
								    poll_once(run));
		poll(NULL, 0, POLL_MS);
	}
}

// Takes `cause`.
static void note_delay(struct td_collection *collection, struct td_error *cause)
{
	td_log(TD_LOG_WARNING, "collection not stored yet", td_log_text("id", collection->id),
	       td_log_text("error", cause->message));
	TD_LOCK_COLLECTION(collection);
	td_error_free(collection->failure);
	collection->failure =
		td_error_wrap(cause, "the trace is not stored yet, and the server keeps trying");
}

// Outlasts an outage or a full disk.
static struct td_error *store_with_retries(struct run *run, struct td_trace_record *ret)
{
	struct td_collection *collection = run->collection;
	TD_CLEANUP(td_buffer_copy_deinit) struct td_buffer_copy copy = { 0 };
	for (uint64_t pause_ms = MIN_RETRY_MS;; pause_ms = TD_MIN(2 * pause_ms, MAX_RETRY_MS)) {
		bool is_last = asked_ending(collection) >= TD_ENDING_KILL;
		struct td_error *err = td_collection_store_last(collection, &copy, ret);
		if (!td_is_outage(err) || (is_last && !copy.is_kept))
			return td_error_wrap(err, "cannot store the trace");
		note_delay(collection, err);
		await_retry(run, pause_ms);
		enum td_ending ending = asked_ending(collection);
		if (ending == TD_ENDING_DISCARD) {
			td_unstored_drop(collection->store, collection->id);
			return NULL;
		}
		if (ending == TD_ENDING_KILL && copy.is_kept)
			return td_error_new(
				TD_UNAVAILABLE,
				"the server is shutting down, and stores the trace after its next start");
	}
}

static struct td_error *store_trace(struct run *run, struct td_trace_id *ret)
{
	struct td_collection *collection = run->collection;
	if (is_due(run, TD_ENDING_KILL))
		td_log_failure("cannot wait for a killed command", kill_command(run));
	if (!run->target_ended)
		td_log_failure("cannot stop tracing", td_collector_stop(collection->collector, 0));
	td_collection_note_sources(collection);
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(store_with_retries(run, &trace));
	*ret = trace.id;
	return NULL;
}

// What was recorded before a failure is stored all the same.
static struct td_error *record(struct run *run, struct td_trace_id *ret)
{
	struct td_error *failure = poll_until(run, TD_ENDING_STOP);
	if (see_guests_out(run->collection) == TD_ENDING_DISCARD)
		return failure;
	struct td_error *unstored = store_trace(run, ret);
	if (!failure)
		return unstored;
	td_log_failure("cannot keep a failed collection's trace", unstored);
	return failure;
}

// Frees the buffers, and kills a command that still runs.
static void release(struct td_collection *collection)
{
	int status = 0;
	bool has_status = collection->collector && collection->plan.config.command &&
			  td_collector_wait_status(collection->collector, &status);
	td_collector_freep(&collection->collector);
	TD_LOCK_COLLECTION(collection);
	collection->has_wait_status = has_status;
	collection->wait_status = status;
	collection->is_running = false;
	pthread_cond_broadcast(&collection->changed);
}

// Takes `failure`.
static void conclude(struct td_collection *collection, const struct td_trace_id *trace,
		     struct td_error *failure)
{
	td_log(failure ? TD_LOG_WARNING : TD_LOG_INFO, "collection ended",
	       td_log_text("id", collection->id),
	       td_log_text("trace", *trace->text ? trace->text : NULL),
	       td_log_text("error", failure ? failure->message : NULL));
	TD_LOCK_COLLECTION(collection);
	collection->trace_id = *trace;
	td_error_free(collection->failure);
	collection->failure = failure;
	collection->state = failure ? TD_COLLECTION_FAILED : TD_COLLECTION_FINISHED;
	pthread_cond_broadcast(&collection->changed);
}

void *td_collection_run(void *collection)
{
	struct run run = { collection };
	struct td_trace_id trace = { 0 };
	struct td_error *failure = arm(&run) ?: record(&run, &trace);
	if (failure || !command_runs(&run)) {
		release(collection);
		conclude(collection, &trace, failure);
		return NULL;
	}
	// Tracing was stopped, and the command is still ours to look after.
	conclude(collection, &trace, NULL);
	td_log_failure("cannot wait for a command",
		       poll_until(&run, TD_ENDING_KILL) ?: kill_command(&run));
	release(collection);
	return NULL;
}
