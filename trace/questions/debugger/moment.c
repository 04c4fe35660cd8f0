#include "trace/questions/debugger/moment.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/questions/arguments.h"

#define MAX_POINTS 1024

static struct td_error *read_point(struct td_trace *trace, char *text, struct td_thread_point *ret)
{
	const char *tid = strsep(&text, ":");
	int64_t index = -1;
	if (text && !td_parse_i64(text, &index))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"moment\" must be TID:INDEX, such as \"main:-1\", and \"%.80s\" is no index",
			text);
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(trace, tid, &thread));
	*ret = (struct td_thread_point){ thread.tid, index < 0 ? td_thread_index(&thread, index) :
								 (uint64_t)index };
	return NULL;
}

struct td_error *td_read_debuggee(const struct td_query *query, struct td_asked_debuggee *asked)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strdup(td_get_string(query->args, "moment") ?: "main"));
	for (char *rest = text; rest;) {
		if (asked->moment.count == MAX_POINTS)
			return td_error_new(TD_BAD_ARGUMENT, "a moment names %d threads at most",
					    MAX_POINTS);
		struct td_thread_point point;
		TD_TRY(read_point(query->trace, strsep(&rest, ","), &point));
		TD_TRY(td_vec_push(&asked->moment, point));
	}
	return td_debuggee_open(&asked->debuggee, query->trace, &asked->moment);
}

void td_asked_debuggee_deinit(struct td_asked_debuggee *asked)
{
	td_debuggee_deinit(&asked->debuggee);
	td_vec_free(&asked->moment);
}

struct td_error *td_json_moment(struct td_json *json, const struct td_thread_points *moment)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_vec_each (point, moment)
		td_writef(&text, "%s%" PRIu64 ":%" PRIu64, text.size ? "," : "", point->tid,
			  point->index);
	TD_TRY(td_writer_finish(&text));
	td_json_string(json, "moment", text.data);
	return NULL;
}

struct td_error *td_read_point(const struct td_query *query, struct td_replay_thread *ret_thread,
			       uint64_t *ret_index)
{
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), ret_thread));
	if (!ret_thread->instructions)
		return td_error_new(TD_BAD_ARGUMENT, "thread %" PRIu64 " has no instructions",
				    ret_thread->tid);
	*ret_index = td_thread_clamp(
		ret_thread, td_thread_index(ret_thread, td_get_i64(query->args, "at", -1)));
	return NULL;
}

struct td_error *td_read_addresses(const struct td_query *query, const char *name, size_t least,
				   size_t most, struct td_address_list *addresses)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, strdup(td_get_string(query->args, name) ?: ""));
	for (char *rest = *text ? text : NULL; rest;) {
		const char *item = strsep(&rest, ",");
		uint64_t address = 0;
		if (!td_starts_with(item, "0x") || !td_parse_u64(item + 2, 16, &address))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"parameter \"%s\" must be hexadecimal, such as \"0x401a2f\", not \"%.80s\"",
				name, item);
		TD_TRY(td_vec_push(addresses, address));
	}
	if (addresses->count < least || addresses->count > most)
		return td_error_new(TD_BAD_ARGUMENT,
				    "parameter \"%s\" takes from %zu to %zu addresses, not %zu",
				    name, least, most, addresses->count);
	return NULL;
}
