#include "store/explanations.h"

#include "base/clock.h"
#include "base/json_parse.h"
#include "base/log.h"
#include "store/core/state.h"
#include "store/traces.h"

#include "trace/questions/explanation.h"

// It is held in memory. A worker that is sound stays far below this.
#define MAX_ANSWER_BYTES ((size_t)32 << 20)

struct explainer {
	struct td_store *store;
	const struct td_explanation_query *asked;
	uint64_t deadline_ms;
	struct td_trace_id baselines[TD_MAX_AGAINST];
	size_t baseline_count;
	struct td_writer *out;
	struct td_digest *tag;
};

static struct td_error *await_trace(const struct explainer *explainer, const char *id,
				    struct td_trace_record *ret)
{
	uint64_t now_ms = td_monotonic_ms();
	return td_store_wait_trace(explainer->store, id,
				   TD_MAX(explainer->deadline_ms, now_ms) - now_ms,
				   explainer->asked->query.client_fd, ret);
}

static struct td_error *take_chosen(void *context, const struct td_baseline *baseline)
{
	struct explainer *explainer = context;
	if (baseline->is_chosen)
		explainer->baselines[explainer->baseline_count++] = baseline->trace->id;
	return NULL;
}

static struct td_error *choose(struct explainer *explainer, bool admits_indexing)
{
	explainer->baseline_count = 0;
	struct td_baseline_filter filter = { TD_MAX_CHOSEN_BASELINES, admits_indexing };
	return td_store_list_baselines(explainer->store, explainer->asked->query.trace_id, filter,
				       take_chosen, explainer);
}

// One that fails to be indexed, or is deleted meanwhile, is not chosen again.
static struct td_error *await_chosen(struct explainer *explainer)
{
	TD_TRY(choose(explainer, true));
	for (size_t i = 0; i < explainer->baseline_count; i++) {
		TD_AUTO_RECORD struct td_trace_record baseline = { 0 };
		td_error_free(await_trace(explainer, explainer->baselines[i].text, &baseline));
	}
	return NULL;
}

static struct td_error *take_named(struct explainer *explainer)
{
	const struct td_store_query *query = &explainer->asked->query;
	for (size_t i = 0; i < query->against_count; i++) {
		TD_AUTO_RECORD struct td_trace_record baseline = { 0 };
		TD_TRY(await_trace(explainer, query->against_ids[i], &baseline));
		if (strcmp(baseline.id.text, query->trace_id) == 0)
			return td_error_new(
				TD_BAD_ARGUMENT,
				"parameter \"against\" names the trace itself; name a passing run");
		explainer->baselines[explainer->baseline_count++] = baseline.id;
	}
	return NULL;
}

static struct td_error *describe_baseline(const struct explainer *explainer, const char *id,
					  struct td_json *json)
{
	TD_AUTO_RECORD struct td_trace_record baseline = { 0 };
	TD_TRY(td_store_get_trace(explainer->store, id, &baseline));
	bool is_open = true;
	if (explainer->asked->confined_to)
		TD_TRY(td_store_is_uploader(explainer->store, id, explainer->asked->confined_to,
					    &is_open));
	td_json_begin_object(json, NULL);
	td_json_string(json, "id", is_open ? id : NULL);
	// The caller chose the branch, by its own tags.
	td_json_string(json, "branch", td_trace_tag(&baseline, TD_TAG_BRANCH));
	td_json_string(json, "commit", is_open ? td_trace_tag(&baseline, "commit") : NULL);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *read_whole(struct td_answer *answer, struct td_writer *out)
{
	for (size_t size = 1; size;) {
		char block[16 << 10];
		TD_TRY(td_answer_read(answer, block, sizeof(block), &size));
		td_write(out, block, size);
		if (out->size > MAX_ANSWER_BYTES)
			return td_error_new(TD_INTERNAL, "the explanation is too long to send");
	}
	return td_writer_finish(out);
}

static struct td_error *fetch(const struct explainer *explainer, struct td_store_query *query)
{
	struct td_store *store = explainer->store;
	// To know every tag is to ask for the tag alone.
	query->known_tags = "*";
	struct td_tagged_answer tagged;
	TD_TRY(td_store_ask(store, query, &tagged));
	*explainer->tag = tagged.tag;
	if (td_tag_is_known(&tagged.tag, explainer->asked->query.known_tags) ||
	    td_answer_cache_get(&store->explanations, &tagged.tag, explainer->out))
		return NULL;

	query->known_tags = NULL;
	TD_TRY(td_store_ask(store, query, &tagged));
	TD_CLEANUP(td_answer_freep) struct td_answer *answer = tagged.answer;
	TD_AUTO_WRITER struct td_writer whole = { 0 };
	TD_TRY(read_whole(answer, &whole));
	td_answer_cache_put(&store->explanations, &tagged.tag,
			    (struct td_bytes){ (uint8_t *)whole.data, whole.size });
	*explainer->tag = tagged.tag;
	td_write(explainer->out, whole.data, whole.size);
	return NULL;
}

// Against `count` of the baselines, from `first` on. The tag covers the arguments, so they hold
// what the answer depends on and nothing else.
static struct td_error *ask(const struct explainer *explainer, size_t first, size_t count)
{
	struct td_store_query query = explainer->asked->query;
	TD_AUTO_WRITER struct td_writer text = { 0 };
	struct td_json json = { &text };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, TD_ARG_UNREADABLE, explainer->baseline_count - count);
	td_json_bool(&json, TD_ARG_VALUES, explainer->asked->has_values);
	td_json_begin_array(&json, TD_ARG_BASELINES);
	for (query.against_count = 0; query.against_count < count; query.against_count++) {
		const char *id = explainer->baselines[first + query.against_count].text;
		query.against_ids[query.against_count] = id;
		TD_TRY(describe_baseline(explainer, id, &json));
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
	TD_TRY(td_writer_finish(&text));
	TD_AUTO_JSON struct json_object *args = NULL;
	TD_TRY(td_json_parse_own(text.data, &args));
	query.args = args;
	return fetch(explainer, &query);
}

// An error does not say which baseline it came from, if from any. So this tries all of them, then
// each alone, and then none. Only the last error is sure to tell nothing of another's trace.
static struct td_error *ask_with_those_readable(const struct explainer *explainer)
{
	size_t count = explainer->baseline_count;
	for (size_t try = 0; try < (count > 1 ? count + 1 : count); try++) {
		TD_CLEANUP(td_error_freep)
		struct td_error *err = try ? ask(explainer, try - 1, 1) : ask(explainer, 0, count);
		if (!err)
			return NULL;
		td_log(TD_LOG_WARNING, "an explanation against baselines failed",
		       td_log_text("trace", explainer->asked->query.trace_id),
		       td_log_text("error", err->message));
		// Each further try might take as long.
		if (err->code == TD_UNAVAILABLE)
			break;
	}
	return ask(explainer, 0, 0);
}

struct td_error *td_store_explain(struct td_store *store, const struct td_explanation_query *asked,
				  struct td_writer *out, struct td_digest *ret_tag)
{
	struct explainer explainer = { store, asked, td_monotonic_ms() + asked->wait_ms, .out = out,
				       .tag = ret_tag };
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(await_trace(&explainer, asked->query.trace_id, &trace));
	if (!trace.has_index)
		return td_error_not_indexed(&trace);
	bool is_stale = asked->query.revision && asked->query.revision != trace.revision;
	if (asked->query.against_count || is_stale || !td_trace_is_pt(&trace)) {
		TD_TRY(take_named(&explainer));
		return ask(&explainer, 0, explainer.baseline_count);
	}
	if (asked->wait_ms)
		TD_TRY(await_chosen(&explainer));
	TD_TRY(choose(&explainer, false));
	return ask_with_those_readable(&explainer);
}
