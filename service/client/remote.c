#include "service/client/remote.h"

#include <ctype.h>

#include "base/text.h"
#include "service/output/print.h"

#define ID_DIGITS 16
#define MIN_PREFIX_DIGITS 4

struct td_error *td_remote_open(const struct td_arguments *arguments, struct td_client **ret)
{
	TD_TRY(td_client_new(td_option_text(arguments, "server"), "--server or TRACEDEPOT_SERVER",
			     td_option_text(arguments, "token"), ret));
	return td_client_trust(*ret, td_option_text(arguments, "cacert"));
}

// Changes to the server that the first `length` bytes of `url` name, if it is another one.
static struct td_error *follow(const struct td_arguments *arguments, const char *url, size_t length,
			       struct td_client **client)
{
	TD_AUTO_FREE char *server = NULL;
	TD_TRY_ALLOC(server, strndup(url, length));
	TD_CLEANUP(td_client_freep) struct td_client *other = NULL;
	TD_TRY(td_client_new(server, "the trace's URL", NULL, &other));
	TD_TRY(td_client_trust(other, td_option_text(arguments, "cacert")));
	if (!td_text_equal(td_client_url(other), td_client_url(*client))) {
		td_client_free(*client);
		*client = TD_TAKE(other);
	}
	return NULL;
}

static bool is_hex(const char *text)
{
	return !text[strspn(text, "0123456789abcdef")];
}

// Leaves a prefix that no id has, for the server to refuse.
static struct td_error *complete_id(struct td_remote_trace *trace)
{
	TD_AUTO_FREE char *target = NULL;
	TD_TRY_ALLOC(target, td_format(TD_TRACES_PATH "?limit=1000&q=%s", trace->id));
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_client_json(trace->client, &(struct td_call){ .target = target }, &page));
	struct json_object *traces = td_get_member(page, "traces", json_type_array);
	const char *match = NULL;
	size_t matches = 0;
	for (size_t i = 0; i < td_get_length(traces); i++) {
		const char *id = td_get_string(json_object_array_get_idx(traces, i), "id") ?: "";
		if (td_starts_with(id, trace->id) && is_hex(id)) {
			match = id;
			matches++;
		}
	}
	if (matches > 1 || json_object_object_get(page, "nextCursor"))
		return td_error_new(TD_BAD_ARGUMENT,
				    "'%s' fits several traces: give more of the id", trace->id);
	if (match) {
		free(trace->id);
		TD_TRY_ALLOC(trace->id, strdup(match));
	}
	return NULL;
}

struct td_error *td_remote_trace_open(const struct td_arguments *arguments, const char *reference,
				      struct td_remote_trace *ret)
{
	TD_TRY(td_remote_open(arguments, &ret->client));
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, td_trimmed(reference));
	const char *marker =
		strstr(text, TD_DASHBOARD_PATH "/") ? TD_DASHBOARD_PATH "/" : TD_TRACES_PATH "/";
	const char *path = strstr(text, marker);
	if (path && path > text)
		TD_TRY(follow(arguments, text, (size_t)(path - text), &ret->client));

	const char *id = path ? path + strlen(marker) : text;
	TD_TRY_ALLOC(ret->id, strndup(id, path ? strcspn(id, "/?#") : strlen(id)));
	char *c = ret->id;
	for (; isalnum((unsigned char)*c); c++)
		*c = (char)tolower(*c);
	if (*c || c == ret->id)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"'%s' is neither a trace's id nor its URL: 'tracedepot list' shows the ids",
			reference);
	size_t length = strlen(ret->id);
	bool is_prefix = length >= MIN_PREFIX_DIGITS && length < ID_DIGITS && is_hex(ret->id);
	return is_prefix ? complete_id(ret) : NULL;
}

void td_remote_trace_close(struct td_remote_trace *trace)
{
	td_client_freep(&trace->client);
	free(trace->id);
}

struct td_error *td_remote_find_other(const struct td_arguments *arguments,
				      const struct td_remote_trace *first, const char *reference,
				      char **ret)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace other = { 0 };
	TD_TRY(td_remote_trace_open(arguments, reference, &other));
	bool names_server = strchr(reference, '/');
	if (names_server &&
	    !td_text_equal(td_client_url(other.client), td_client_url(first->client)))
		return td_error_new(TD_BAD_ARGUMENT, "both traces must be on one server");
	*ret = TD_TAKE(other.id);
	return NULL;
}

struct td_error *td_remote_get(struct td_client *client, const char *id, const char *suffix,
			       struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_write_text(&target, TD_TRACES_PATH "/");
	td_target_escape(&target, id);
	td_write_text(&target, suffix);
	TD_TRY(td_writer_finish(&target));
	return td_client_json(client, &(struct td_call){ .target = target.data }, ret);
}

void td_remote_print_link(struct td_client *client, const char *id)
{
	td_print(stderr, "tracedepot: see it at %s" TD_DASHBOARD_PATH "/%s", td_client_url(client),
		 id);
}
