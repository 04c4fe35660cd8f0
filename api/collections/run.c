// A collection's thread: it arms the collector, polls it, and stores the trace.
#include <poll.h>
#include <signal.h>

#include "api/collections/state.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/unstored.h"

// The longest that a request waits for an idle collector.
#define POLL_MS 20
// Between tries at storing the trace. Each pause is twice the last.
#define MIN_RETRY_MS 500U
#define MAX_RETRY_MS 10000U

static struct td_error *arm(struct td_collection *collection)
{
	const struct td_collect_plan *plan = &collection->plan;
	TD_TRY(td_supervisor_start(&collection->supervisor, &plan->config, plan->timeout_ms));
	const struct td_collect_settings *settings =
		td_collector_settings(collection->supervisor.collector);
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

static struct td_error *poll_once(struct td_collection *collection)
{
	td_collection_take_turn(collection);
	struct td_error *err = td_supervisor_wait(&collection->supervisor, POLL_MS);
	td_collection_end_turn(collection);
	return err;
}

// Whether the timeout has passed, or an ending at least as strong as `ending` was asked for.
static bool is_due(struct td_collection *collection, enum td_collection_ending ending)
{
	TD_LOCK_COLLECTION(collection);
	collection->timed_out = collection->supervisor.timed_out;
	return collection->timed_out || collection->ending >= ending;
}

static struct td_error *poll_until(struct td_collection *collection,
				   enum td_collection_ending ending)
{
	while (!collection->supervisor.has_ended && !is_due(collection, ending))
		TD_TRY(poll_once(collection));
	return NULL;
}

static bool command_runs(const struct td_collection *collection)
{
	return td_supervisor_runs_command(&collection->supervisor);
}

static struct td_error *kill_command(struct td_collection *collection)
{
	return command_runs(collection) ?
		       td_supervisor_end_command(&collection->supervisor, SIGKILL, 0) :
		       NULL;
}

// Returns the ending that was asked for.
static enum td_collection_ending see_guests_out(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	collection->state = TD_COLLECTION_STORING;
	while (collection->guests)
		pthread_cond_wait(&collection->changed, &collection->lock);
	return collection->ending;
}

static enum td_collection_ending asked_ending(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	return collection->ending;
}

// Looks after the command meanwhile. A shutdown or a delete ends the pause.
static void await_retry(struct td_collection *collection, uint64_t pause_ms)
{
	uint64_t until_ms = td_monotonic_ms() + pause_ms;
	while (td_monotonic_ms() < until_ms && asked_ending(collection) < TD_ENDING_KILL) {
		if (command_runs(collection))
			td_error_free(is_due(collection, TD_ENDING_KILL) ?
					      kill_command(collection) :
					      poll_once(collection));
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
static struct td_error *store_with_retries(struct td_collection *collection,
					   struct td_trace_record *ret)
{
	TD_CLEANUP(td_buffer_copy_deinit) struct td_buffer_copy copy = { 0 };
	for (uint64_t pause_ms = MIN_RETRY_MS;; pause_ms = TD_MIN(2 * pause_ms, MAX_RETRY_MS)) {
		bool is_last = asked_ending(collection) >= TD_ENDING_KILL;
		struct td_error *err = td_collection_store_last(collection, &copy, ret);
		if (!td_is_outage(err) || (is_last && !copy.is_kept))
			return td_error_wrap(err, "cannot store the trace");
		note_delay(collection, err);
		await_retry(collection, pause_ms);
		enum td_collection_ending ending = asked_ending(collection);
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

static struct td_error *store_trace(struct td_collection *collection, struct td_trace_id *ret)
{
	if (is_due(collection, TD_ENDING_KILL))
		td_log_failure("cannot stop tracing", kill_command(collection));
	if (!collection->supervisor.has_ended)
		td_log_failure("cannot stop tracing",
			       td_collector_stop(collection->supervisor.collector, 0));
	td_collection_note_sources(collection);
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(store_with_retries(collection, &trace));
	*ret = trace.id;
	return NULL;
}

// What was recorded before a failure is stored all the same.
static struct td_error *record(struct td_collection *collection, struct td_trace_id *ret)
{
	struct td_error *failure = poll_until(collection, TD_ENDING_STOP);
	if (see_guests_out(collection) == TD_ENDING_DISCARD)
		return failure;
	struct td_error *unstored = store_trace(collection, ret);
	if (!failure)
		return unstored;
	td_log_failure("cannot keep a failed collection's trace", unstored);
	return failure;
}

// Frees the buffers, and kills a command that still runs.
static void release(struct td_collection *collection)
{
	int status = 0;
	bool has_status = collection->supervisor.collector && collection->plan.config.command &&
			  td_collector_wait_status(collection->supervisor.collector, &status);
	td_supervisor_deinit(&collection->supervisor);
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
	struct td_trace_id trace = { 0 };
	struct td_error *failure = arm(collection) ?: record(collection, &trace);
	if (failure || !command_runs(collection)) {
		release(collection);
		conclude(collection, &trace, failure);
		return NULL;
	}
	// Tracing was stopped, and the command is still ours to look after.
	conclude(collection, &trace, NULL);
	td_log_failure("cannot wait for a command",
		       poll_until(collection, TD_ENDING_KILL) ?: kill_command(collection));
	release(collection);
	return NULL;
}
