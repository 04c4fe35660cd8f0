#include "api/routes/trace_json.h"

#include "api/http/reply.h"
#include "api/http/timestamp.h"
#include "api/routes/finding_json.h"
#include "base/mask.h"
#include "store/traces.h"

static void write_if_known(struct td_json *json, const char *key, bool known, uint64_t value)
{
	if (known)
		td_json_u64(json, key, value);
	else
		td_json_null(json, key);
}

static void write_totals(struct td_json *json, const struct td_trace_record *trace)
{
	bool known = trace->has_index && td_trace_is_pt(trace);
	write_if_known(json, "instructions", known, trace->instructions);
	write_if_known(json, "errors", known, trace->errors);
	write_if_known(json, "unattributedBytes", known, trace->unattributed_bytes);
	write_if_known(json, "packetBytes", known, trace->packet_bytes);
	write_if_known(json, "libiptBytes", known, trace->libipt_bytes);
	write_if_known(json, "threadCount", known, trace->thread_count);
	write_if_known(json, "mainTid", known && trace->thread_count, trace->main_tid);
	write_if_known(json, "events", trace->has_index && !known, trace->events);
	td_json_u64(json, "sizeBytes", trace->size_bytes);
	td_json_u64(json, "traceBytes", trace->trace_bytes);
	write_if_known(json, "indexBytes", trace->has_index, trace->index_bytes);
}

static void write_first_failure(struct td_json *json, const struct td_finding *finding)
{
	if (!finding->kind) {
		td_json_null(json, "firstFailure");
		return;
	}
	td_json_begin_object(json, "firstFailure");
	td_json_finding_members(json, finding);
	td_json_end_object(json);
}

static void write_outcome(struct td_json *json, const struct td_trace_record *trace)
{
	const struct td_recording *recording = &trace->recording;
	td_json_string(json, "outcome", td_outcome_name(td_trace_outcome(trace)));
	write_first_failure(json, &trace->first_failure);
	if (recording->has_exit_status)
		td_json_i64(json, "exitStatus", recording->exit_status);
	else
		td_json_null(json, "exitStatus");
	td_json_string(json, "signal", recording->signal);
	write_if_known(json, "failingTid", recording->has_failing_tid, recording->failing_tid);
}

static void write_cpus(struct td_json *json, const struct td_trace_record *trace)
{
	if (trace->has_cpu_info)
		td_json_cpu_info(json, "cpuInfo", &trace->cpu_info);
	else
		td_json_null(json, "cpuInfo");
	td_json_begin_array(json, "cpus");
	td_vec_each (cpu, &trace->cpus)
		td_json_u64(json, NULL, *cpu);
	td_json_end_array(json);
}

static void write_recording(struct td_json *json, const struct td_trace_record *trace)
{
	const struct td_recording *recording = &trace->recording;
	td_json_begin_object(json, "recording");
	td_json_string(json, "backend", recording->backend);
	td_json_string(json, "host", recording->host);
	// The first release stored commands unmasked.
	td_json_masked_words(json, "command", recording->command.items, recording->command.count);
	if (trace->is_command_cut)
		td_json_bool(json, "commandCut", true);
	td_json_bool(json, "timedOut", recording->timed_out);
	if (recording->has_memory)
		td_json_bool(json, "hasMemory", true);
	if (recording->has_schedule_seed)
		td_json_u64(json, "scheduleSeed", recording->schedule_seed);
	td_json_end_object(json);
}

void td_json_trace(struct td_json *json, const char *key, const struct td_trace_record *trace)
{
	td_json_begin_object(json, key);
	td_json_string(json, "id", trace->id.text);
	td_json_string(json, "name", trace->name);
	td_json_string(json, "kind", trace->kind);
	td_json_string(json, "mode", trace->mode);
	td_json_string(json, "state", trace->state);
	td_json_bool(json, "indexing", trace->indexing);
	td_json_string(json, "failure", trace->failure);
	td_json_u64(json, "revision", trace->revision);
	td_json_begin_object(json, "tags");
	td_vec_each (tag, &trace->tags) {
		td_json_key(json, tag->key);
		td_json_string(json, NULL, tag->value);
	}
	td_json_end_object(json);
	write_totals(json, trace);
	td_json_warnings(json, "warnings", &trace->warnings);
	write_outcome(json, trace);
	write_cpus(json, trace);
	write_recording(json, trace);
	td_json_bool(json, "pinned", trace->pinned);
	td_json_timestamp(json, "createdAt", trace->created_at_ms);
	td_json_timestamp(json, "expiresAt", trace->expires_at_ms);
	td_json_end_object(json);
}

struct td_error *td_reply_trace(struct td_request *request, unsigned status,
				const struct td_trace_record *trace)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_json_trace(&(struct td_json){ &out }, NULL, trace);
	return td_reply_written(request, status, TD_MEDIA_JSON, &out);
}

// The trace is stored whatever happens here, so a failure leaves the record as it was.
static void await_index(struct td_request *request, struct td_trace_record *trace)
{
	struct td_trace_record indexed = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_store_wait_trace(request->store, trace->id.text, TD_MAX_WAIT_MS,
						   td_request_socket(request), &indexed);
	if (!err) {
		td_trace_record_deinit(trace);
		*trace = indexed;
	}
}

struct td_error *td_reply_new_trace(struct td_request *request, struct td_trace_record *trace)
{
	if (td_get_bool(request->args, "wait", false))
		await_index(request, trace);
	TD_TRY(td_reply_trace(request, 201, trace));
	return td_reply_header(request, "Location", "/v1/traces/%s", trace->id.text);
}
