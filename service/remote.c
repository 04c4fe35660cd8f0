#include "service/remote.h"

#include <ctype.h>

#include "base/text.h"

struct td_error *td_remote_open(const struct td_arguments *arguments, struct td_client **ret)
{
	return td_client_new(td_option_text(arguments, "server"), "--server or TRACEDEPOT_SERVER",
			     td_option_text(arguments, "token"), ret);
}

// Changes to the server that the first `length` bytes of `url` name, if it is another one.
static struct td_error *follow(const char *url, size_t length, struct td_client **client)
{
	TD_AUTO_FREE char *server = NULL;
	TD_TRY_ALLOC(server, strndup(url, length));
	TD_CLEANUP(td_client_freep) struct td_client *other = NULL;
	TD_TRY(td_client_new(server, "the trace's URL", NULL, &other));
	if (!td_text_equal(td_client_url(other), td_client_url(*client))) {
		td_client_free(*client);
		*client = TD_TAKE(other);
	}
	return NULL;
}

struct td_error *td_remote_trace_open(const struct td_arguments *arguments, const char *reference,
				      struct td_remote_trace *ret)
{
	TD_TRY(td_remote_open(arguments, &ret->client));
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, td_trimmed(reference));
	const char *path = strstr(text, TD_TRACES_PATH "/");
	if (path && path > text)
		TD_TRY(follow(text, (size_t)(path - text), &ret->client));

	const char *id = path ? path + strlen(TD_TRACES_PATH "/") : text;
	TD_TRY_ALLOC(ret->id, strndup(id, path ? strcspn(id, "/?#") : strlen(id)));
	char *c = ret->id;
	for (; isalnum((unsigned char)*c); c++)
		*c = (char)tolower(*c);
	if (*c || c == ret->id)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"'%s' is neither a trace's id nor its URL: 'tracedepot list' shows the ids",
			reference);
	return NULL;
}

void td_remote_trace_close(struct td_remote_trace *trace)
{
	td_client_freep(&trace->client);
	free(trace->id);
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
