#include "api/http/json_body.h"

#include "base/json_parse.h"
#include "base/number.h"
#include "base/text.h"

#define MAX_BODY_BYTES ((size_t)4 << 20)
// The largest request that a route takes asks about 10,000 files, each an object of three members.
#define MAX_CONTAINERS 12000
#define MAX_VALUES 50000

static struct td_error *check_size(uint64_t bytes)
{
	if (bytes <= MAX_BODY_BYTES)
		return NULL;
	return td_error_new(TD_TOO_LARGE, "the JSON body is over the limit of %s",
			    td_format_size(MAX_BODY_BYTES).text);
}

static struct td_error *begin_body(struct td_request *request, uint64_t declared_bytes)
{
	TD_TRY(check_size(declared_bytes));
	TD_TRY_ALLOC(request->body, calloc(1, sizeof(struct td_writer)));
	return NULL;
}

static struct td_error *write_body(struct td_request *request, const void *data, size_t size)
{
	struct td_writer *text = request->body;
	TD_TRY(check_size(text->size + size));
	td_write(text, data, size);
	return NULL;
}

static void release_body(void *body)
{
	td_writer_deinit(body);
	free(body);
}

const struct td_body_reader td_json_body = { begin_body, write_body, release_body };

// json-c accepts this escape, and then cuts the key or the C string short at it.
static bool has_escaped_nul(const char *text)
{
	for (; (text = strchr(text, '\\')) && text[1]; text += 2)
		if (td_starts_with(text, "\\u0000"))
			return true;
	return false;
}

struct td_error *td_request_json(struct td_request *request, struct json_object **ret)
{
	struct td_writer *body = request->body;
	TD_TRY(td_writer_finish(body));
	if (strlen(body->data) != body->size || has_escaped_nul(body->data))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"the body has a NUL character: send JSON in UTF-8, without one");
	const char *text = body->data + (td_starts_with(body->data, "\xef\xbb\xbf") ? 3 : 0);

	struct td_json_counts counts = td_json_count(text);
	if (counts.containers > MAX_CONTAINERS || counts.values > MAX_VALUES)
		return td_error_new(
			TD_TOO_LARGE,
			"the JSON body is over the limit of %d values, of which %d may be objects and arrays",
			MAX_VALUES, MAX_CONTAINERS);

	struct td_json_parsed parsed = { 0 };
	TD_TRY(td_json_parse(text, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8, &parsed));
	TD_AUTO_JSON struct json_object *object = parsed.value;
	if (parsed.problem)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the body must be a JSON object: %s at byte %zu",
				    parsed.problem, parsed.end);
	if (!json_object_is_type(object, json_type_object))
		return td_error_new(TD_BAD_ARGUMENT, "the body must be a JSON object");
	*ret = TD_TAKE(object);
	return NULL;
}
