#include "api/routes/collection_json.h"

#include <sys/wait.h>

#include "api/http/timestamp.h"
#include "base/mask.h"

static void write_unless_zero(struct td_json *json, const char *key, uint64_t value)
{
	if (value)
		td_json_u64(json, key, value);
	else
		td_json_null(json, key);
}

static void write_target(struct td_json *json, const struct td_collect_config *config)
{
	if (config->command) {
		size_t count = 0;
		while (config->command[count])
			count++;
		td_json_masked_words(json, "command", config->command, count);
	} else {
		td_json_null(json, "command");
	}
	td_json_string(json, "directory", config->directory);
	write_unless_zero(json, "pid", config->pid);
	if (config->thread_count) {
		td_json_begin_array(json, "tids");
		for (size_t i = 0; i < config->thread_count; i++)
			td_json_u64(json, NULL, config->threads[i].tid);
		td_json_end_array(json);
	} else {
		td_json_null(json, "tids");
	}
	td_json_bool(json, "kernel", config->kernel);
}

static void write_config(struct td_json *json, const struct td_collect_plan *plan,
			 const struct td_collect_settings *settings)
{
	td_json_begin_object(json, "config");
	write_target(json, &plan->config);
	td_json_string(json, "backend", settings->backend);
	td_json_u64(json, "bufferSize", settings->buffer_bytes);
	write_unless_zero(json, "totalSizeLimit", settings->total_limit_bytes);
	td_json_bool(json, "perCpu", settings->per_cpu);
	td_json_bool(json, "tsc", settings->tsc);
	write_unless_zero(json, "psbPeriod", settings->psb_period_bytes);
	if (plan->timeout_ms)
		td_json_double(json, "timeout", (double)plan->timeout_ms / 1000);
	else
		td_json_null(json, "timeout");
	td_json_string(json, "name", plan->name);
	td_json_begin_object(json, "tags");
	td_vec_each (tag, &plan->tags) {
		td_json_key(json, tag->key);
		td_json_string(json, NULL, tag->value);
	}
	td_json_end_object(json);
	td_json_end_object(json);
}

static void write_sources(struct td_json *json, const struct td_collection_status *collection,
			  bool cpus)
{
	td_json_begin_array(json, cpus ? "cpus" : "threads");
	td_vec_each (source, &collection->sources->list) {
		if (source->is_cpu != cpus)
			continue;
		td_json_begin_object(json, NULL);
		td_json_u64(json, cpus ? "id" : "tid", source->id);
		if (!cpus) {
			td_json_u64(json, "pid", source->pid);
			td_json_string(json, "name", *source->name ? source->name : NULL);
		}
		td_json_bool(json, "tracing", collection->is_tracing && source->is_tracing);
		td_json_u64(json, "bufferSize", source->buffer_bytes);
		td_json_u64(json, "iptBytes", source->ipt_bytes);
		td_json_u64(json, "sidebandBytes", source->sideband_bytes);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static void write_command_ending(struct td_json *json,
				 const struct td_collection_status *collection)
{
	const int *status = collection->wait_status;
	if (status && WIFEXITED(*status))
		td_json_i64(json, "exitStatus", WEXITSTATUS(*status));
	else
		td_json_null(json, "exitStatus");
	if (status && WIFSIGNALED(*status))
		td_json_string(json, "signal", td_signal_name(WTERMSIG(*status)).text);
	else
		td_json_null(json, "signal");
	td_json_bool(json, "timedOut", collection->timed_out);
}

void td_json_collection(void *json, const struct td_collection_status *collection)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "id", collection->id);
	td_json_string(json, "host", td_this_host().nodename);
	td_json_string(json, "state",
		       collection->has_failed	? "failed" :
		       collection->has_finished ? "finished" :
						  "recording");
	td_json_string(json, "failure", collection->failure);
	write_config(json, collection->plan, collection->settings);
	td_json_string(json, "backendReason", collection->settings->why);
	write_sources(json, collection, false);
	write_sources(json, collection, true);
	write_command_ending(json, collection);
	td_json_string(json, "traceId", collection->trace_id);
	td_json_string(json, "snapshotId", collection->snapshot_id);
	td_json_timestamp(json, "createdAt", collection->created_at_ms);
	td_json_end_object(json);
}
