// What a CI job asks before it keeps a passing run.
#include "api/http/json_body.h"
#include "api/http/reply.h"
#include "api/routes/tags.h"
#include "store/traces.h"

static struct td_error *read_test(struct json_object *body, struct td_recording *recording)
{
	struct json_object *words = td_get_member(body, "command", json_type_array);
	const char *directory = td_get_string(body, "directory");
	if (!td_get_length(words) || json_object_object_length(body) != 1 + (directory != NULL))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"the body must be {\"command\": [PROGRAM, ...]}, perhaps with a \"directory\"");
	if (directory)
		TD_TRY_ALLOC(recording->directory, strdup(directory));
	for (size_t i = 0; i < td_get_length(words); i++) {
		struct json_object *word = json_object_array_get_idx(words, i);
		if (!json_object_is_type(word, json_type_string))
			return td_error_new(TD_BAD_ARGUMENT, "/command/%zu must be a string", i);
		TD_TRY(td_vec_push(&recording->command, NULL));
		TD_TRY_ALLOC(*td_vec_last(&recording->command),
			     strdup(json_object_get_string(word)));
	}
	return NULL;
}

static struct td_error *post_wanted(struct td_request *request)
{
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	TD_CLEANUP(td_recording_deinit) struct td_recording recording = { 0 };
	TD_TRY(read_test(body, &recording));
	TD_AUTO_TAGS struct td_tag_list tags = { 0 };
	TD_TRY(td_tag_list_read(&tags, request->args, TD_TAGS_TO_SET));
	struct td_test_run run = { td_get_string(request->args, "name"), tags.items, tags.count,
				   &recording };
	bool is_wanted;
	TD_TRY(td_store_wants_baseline(request->store, &run, &is_wanted));

	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_bool(&json, "wanted", is_wanted);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static const struct td_parameter wanted_parameters[] = {
	{ "name", TD_STRING },
	{ "tag", TD_STRING, .repeated = true },
	{ 0 },
};

const struct td_route td_baseline_routes[] = {
	{ "POST", "/v1/baselines/wanted", TD_SCOPE_WRITE, wanted_parameters, &td_json_body,
	  post_wanted, .admits_uploaders = true },
	{ 0 },
};
