// A route for each question of trace/questions/table.c. A worker writes the answer.
#include "api/access/access.h"
#include "api/http/reply.h"
#include "api/routes/trace_json.h"
#include "store/explanations.h"
#include "store/model/labels.h"
#include "store/traces.h"
#include "trace/questions/explanation.h"

static struct td_error *add_segments(struct td_request *request)
{
	json_object_object_foreach (request->segments, name, value) {
		if (strcmp(name, "id") != 0)
			TD_TRY(td_args_set(request->args, name, json_object_get(value)));
	}
	return NULL;
}

// The parameter is a list if the question lets it be repeated.
static struct td_error *read_against(struct td_request *request, struct td_store_query *query)
{
	struct json_object *given = json_object_object_get(request->args, "against");
	bool is_list = json_object_is_type(given, json_type_array);
	size_t count = is_list ? td_get_length(given) : given != NULL;
	if (count > TD_MAX_AGAINST)
		return td_error_new(TD_BAD_ARGUMENT,
				    "parameter \"against\" may name %d traces at most, not %zu",
				    TD_MAX_AGAINST, count);
	for (size_t i = 0; i < count; i++) {
		const char *id = json_object_get_string(
			is_list ? json_object_array_get_idx(given, i) : given);
		TD_TRY(td_access_require_for_trace(request, request->route->scope, id));
		query->against_ids[query->against_count++] = id;
	}
	return NULL;
}

static struct td_error *read_query(struct td_request *request, struct td_store_query *query)
{
	*query = (struct td_store_query){
		.trace_id = td_request_segment(request, "id"),
		.name = request->route->path,
		.args = request->args,
		.revision = td_get_u64(request->args, "revision", 0),
		.known_tags = td_request_header(request, "If-None-Match"),
		.client_fd = td_request_socket(request),
	};
	return read_against(request, query);
}

static struct td_error *answer(struct td_request *request, const char *format)
{
	struct td_store_query query;
	TD_TRY(read_query(request, &query));
	struct td_tagged_answer tagged;
	TD_TRY(td_store_ask(request->store, &query, &tagged));
	return td_reply_answer(request, td_format_media_type(format), &tagged);
}

static struct td_error *answer_as_file(struct td_request *request, const char *format,
				       const char *suffix)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(td_store_get_trace(request->store, td_request_segment(request, "id"), &trace));
	TD_AUTO_FREE char *labels = NULL;
	TD_TRY(td_labels_format(&trace, &labels));
	TD_TRY(td_args_set(request->args, "labels", json_object_new_string(labels)));
	TD_TRY(answer(request, format));
	return td_reply_file_name(request, "%.64s-%s%s", trace.name, trace.id.text, suffix);
}

static struct td_error *ask(struct td_request *request)
{
	const struct td_question *question = request->route->data;
	const char *format = td_get_string(request->args, "format") ?: question->formats[0];
	if (question->check)
		TD_TRY(question->check(request->args, format));
	TD_TRY(add_segments(request));
	if (!question->file_suffixes)
		return answer(request, format);
	return answer_as_file(request, format,
			      question->file_suffixes[td_choice_index(question->formats, format)]);
}

static struct td_error *explain(struct td_request *request)
{
	bool reads_all = td_access_allows(request, TD_SCOPE_READ);
	struct td_explanation_query asked = {
		.wait_ms = td_get_bool(request->args, "wait", false) ? TD_MAX_WAIT_MS : 0,
		.confined_to = reads_all ? NULL : &request->identity.token.id,
		.has_values = td_access_allows(request, TD_SCOPE_MEMORY),
	};
	TD_TRY(read_query(request, &asked.query));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_digest tag;
	TD_TRY(td_store_explain(request->store, &asked, &out, &tag));
	return td_reply_tagged(request, TD_MEDIA_JSON, &tag, &out);
}

struct td_route td_question_routes[TD_MAX_QUESTIONS + 1];

// Before main(), so that no thread sees the table change.
__attribute__((constructor)) static void make_routes(void)
{
	for (size_t i = 0; td_questions[i]; i++)
		td_question_routes[i] = (struct td_route){
			.method = "GET",
			.path = td_questions[i]->path,
			.scope = td_questions[i]->reads_memory ? TD_SCOPE_MEMORY : TD_SCOPE_READ,
			.parameters = td_questions[i]->parameters,
			.handler = td_questions[i] == &td_explanation_question ? explain : ask,
			.data = td_questions[i],
			.admits_uploaders = td_questions[i]->admits_uploaders,
		};
}
