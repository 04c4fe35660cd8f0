#include "service/gdb/moments.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "service/gdb/files.h"

static const char help[] =
	"monitor link               the dashboard's link to this moment\n"
	"monitor goto INDEX [TID]   go to an instruction; a negative index counts from the end\n"
	"monitor explain            list the failures and the suspects\n"
	"monitor failure [N]        go to one of those failures\n"
	"monitor suspect [N]        go to one of those suspects\n";

// `tid` is a number or "main". The caller puts the reply of /debugger/threads.
static struct td_error *find_instruction(struct td_gdb_session *session, const char *tid,
					 const char *index, struct json_object **ret)
{
	int64_t number = 0;
	if (!td_text_equal(tid, "main") && !td_parse_u64(tid, 10, &(uint64_t){ 0 }))
		return td_error_new(TD_BAD_ARGUMENT, "a thread is its tid or 'main', not '%s'",
				    tid);
	if (!td_parse_i64(index, &number))
		return td_error_new(TD_BAD_ARGUMENT, "an instruction's index is a number, not '%s'",
				    index);
	return td_gdb_ask(session, ret, "/debugger/threads?moment=%s:%" PRId64, tid, number);
}

static struct td_error *get_explanation(struct td_gdb_session *session, struct json_object **ret)
{
	if (!session->explanation)
		TD_TRY(td_gdb_ask(session, &session->explanation, "/explanation?wait=true"));
	*ret = session->explanation;
	return NULL;
}

// Whether the innermost own frame of a failure is at the same place when its thread ends. A
// sanitizer's report or a framework's handler runs in between.
static struct td_error *stands_at_end(struct td_gdb_session *session, struct json_object *failure,
				      bool *ret)
{
	struct json_object *own = NULL;
	td_gdb_each (frame, failure, "stack")
		own = own ?: td_get_bool(frame, "own", false) ? frame : NULL;
	TD_AUTO_JSON struct json_object *end = NULL;
	if (own)
		TD_TRY(td_gdb_ask(session, &end, "/threads/%" PRIu64 "/stack?at=-1",
				  td_gdb_tid(failure)));
	*ret = false;
	td_gdb_each (frame, end, "frames") {
		*ret |= td_gdb_address(frame, "address") == td_gdb_address(own, "address") &&
			td_get_u64(frame, "enteredAt", 0) == td_get_u64(own, "enteredAt", 0);
	}
	return NULL;
}

// `item` is a failure or a suspect. A failure from which its thread never came back, such as a
// crash, an abort or a hang, is shown at the end of the process.
static struct td_error *find_item(struct td_gdb_session *session, struct json_object *item,
				  struct json_object **ret)
{
	if (!td_get_member(item, "index", json_type_int))
		return td_gdb_ask(session, ret, "/debugger/threads");
	uint64_t tid = td_gdb_tid(item);
	struct json_object *stack = td_get_member(item, "stack", json_type_array);
	TD_AUTO_JSON struct json_object *end = NULL;
	if (td_get_length(stack))
		TD_TRY(td_gdb_ask(session, &end, "/debugger/threads?moment=%" PRIu64 ":-1", tid));
	bool is_final = end && td_get_u64(json_object_array_get_idx(stack, 0), "leftAt", 0) >
				       td_get_u64(end, "index", 0);
	if (end && !is_final && session->has_memory)
		TD_TRY(stands_at_end(session, item, &is_final));
	if (is_final)
		return td_gdb_ask(session, ret,
				  "/debugger/threads?moment=%" PRIu64 ":-1,%" PRIu64 ":-1",
				  td_get_u64(end, "endTid", 0), tid);
	return td_gdb_ask(session, ret, "/debugger/threads?moment=%" PRIu64 ":%" PRIu64, tid,
			  td_get_u64(item, "index", 0));
}

// The first failure. But if values were kept, the first that has them.
static struct td_error *find_failure(struct td_gdb_session *session, struct json_object **ret)
{
	struct json_object *explanation = NULL;
	TD_TRY(get_explanation(session, &explanation));
	td_gdb_each (failure, explanation, "failures") {
		json_object_put(TD_TAKE(*ret));
		TD_TRY(find_item(session, failure, ret));
		if (!session->has_memory || td_get_bool(*ret, "ended", false))
			break;
	}
	return *ret ? NULL : find_item(session, NULL, ret);
}

// The value of a parameter in a link from the dashboard, or NULL. The caller frees it.
static char *read_link(const char *link, const char *name)
{
	for (const char *at = strchr(link, '?'); at; at = strchr(at + 1, '&'))
		if (td_starts_with(at + 1, name))
			return strndup(at + 1 + strlen(name),
				       strcspn(at + 1 + strlen(name), "& \r\n"));
	return NULL;
}

static struct td_error *find_start(struct td_gdb_session *session,
				   const struct td_arguments *arguments)
{
	TD_AUTO_FREE char *link_tid = read_link(arguments->operands.items[0], "tid=");
	TD_AUTO_FREE char *link_at = read_link(arguments->operands.items[0], "at=");
	const char *tid = td_option_text(arguments, "thread"),
		   *at = td_option_text(arguments, "at");
	at = at ?: tid ? NULL : link_at;
	tid = tid ?: link_tid;
	return tid || at ? find_instruction(session, tid ?: "main", at ?: "-1", &session->process) :
			   find_failure(session, &session->process);
}

struct td_error *td_gdb_session_open(struct td_gdb_session *session,
				     const struct td_arguments *arguments)
{
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &session->remote));
	TD_AUTO_JSON struct json_object *trace = NULL;
	TD_TRY(td_remote_get(session->remote.client, session->remote.id, "?wait=true", &trace));
	session->revision = td_get_u64(trace, "revision", 1);
	session->has_memory = td_get_bool(td_get_member(trace, "recording", json_type_object),
					  "hasMemory", false);
	TD_TRY(find_start(session, arguments));
	td_gdb_session_move(session, session->process);
	TD_TRY(td_gdb_ask(session, &session->program, "/debugger/program?moment=%s",
			  td_get_string(session->halt, "moment") ?: ""));
	if (!td_get_length(td_get_member(session->program, "modules", json_type_array)))
		return td_client_not_tracedepot(session->remote.client, TD_INVALID,
						"a program without modules");
	return td_gdb_fetch_files(session);
}

static void write_link(struct td_gdb_session *session, struct json_object *thread,
		       struct td_writer *out)
{
	td_writef(out, "%s" TD_DASHBOARD_PATH "/%s?tid=%" PRIu64 "&at=%" PRIu64,
		  td_client_url(session->remote.client), session->remote.id, td_gdb_tid(thread),
		  td_get_u64(thread, "index", 0));
}

static struct td_error *go(struct td_gdb_session *session, struct json_object *there)
{
	if (td_get_u64(there, "pid", 0) == td_get_u64(session->process, "pid", 0) &&
	    td_text_equal(td_get_string(there, "execTsc"),
			  td_get_string(session->process, "execTsc"))) {
		td_gdb_session_move(session, there);
		return NULL;
	}
	return td_error_new(
		TD_BAD_ARGUMENT,
		"that is in another program or process; start GDB there with --thread %" PRIu64
		" --at %" PRIu64,
		td_gdb_tid(there), td_get_u64(there, "index", 0));
}

static void write_item(struct json_object *item, const char *kind, size_t place,
		       struct td_writer *out)
{
	td_writef(out, "%s %zu: ", kind, place + 1);
	td_write_printable(out, td_get_string(item, "function") ?: "?");
	if (td_get_string(item, "file")) {
		td_write_text(out, " at ");
		td_write_printable(out, td_get_string(item, "file"));
		td_writef(out, ":%" PRIu64, td_get_u64(item, "line", 0));
	}
	td_write_char(out, '\n');
}

static struct td_error *explain(struct td_gdb_session *session, struct td_writer *out)
{
	struct json_object *explanation = NULL;
	TD_TRY(get_explanation(session, &explanation));
	td_gdb_each (failure, explanation, "failures")
		write_item(failure, "failure", failure_place, out);
	td_gdb_each (suspect, explanation, "suspects")
		write_item(suspect, "suspect", suspect_place, out);
	td_write_text(out, out->size ? "" : "This run has no failure.\n");
	return NULL;
}

static struct td_error *find_numbered(struct td_gdb_session *session, const char *kind,
				      const char *text, struct json_object **ret,
				      struct td_writer *out)
{
	struct json_object *explanation = NULL;
	TD_TRY(get_explanation(session, &explanation));
	struct json_object *items =
		td_get_member(explanation, td_text_equal(kind, "failure") ? "failures" : "suspects",
			      json_type_array);
	uint64_t number = 0;
	if (!td_parse_u64(text, 10, &number) || !number || number > td_get_length(items))
		return td_error_new(TD_BAD_ARGUMENT, "there is no %s %s: the explanation has %zu",
				    kind, text, td_get_length(items));
	struct json_object *item = json_object_array_get_idx(items, number - 1);
	write_item(item, kind, number - 1, out);
	return find_item(session, item, ret);
}

struct td_error *td_gdb_monitor(struct td_gdb_session *session, uint64_t tid, char *line,
				struct td_writer *out)
{
	const char *words[4] = { NULL };
	size_t count = 0;
	while (count < TD_COUNT(words) && (words[count] = strtok_r(line, " \t", &line)))
		count++;
	TD_AUTO_JSON struct json_object *there = NULL;
	struct json_object *thread = NULL;
	char own_tid[24];
	snprintf(own_tid, sizeof(own_tid), "%" PRIu64, tid);
	if (count == 1 && td_text_equal(words[0], "explain"))
		return explain(session, out);
	if (count == 1 && td_text_equal(words[0], "link")) {
		TD_TRY(td_gdb_thread(session, tid, &thread));
	} else if ((count == 2 || count == 3) && td_text_equal(words[0], "goto")) {
		TD_TRY(find_instruction(session, words[2] ?: own_tid, words[1], &there));
	} else if (count <= 2 &&
		   (td_text_equal(words[0], "failure") || td_text_equal(words[0], "suspect"))) {
		TD_TRY(find_numbered(session, words[0], words[1] ?: "1", &there, out));
	} else {
		td_write_text(out, help);
		return count && !td_text_equal(words[0], "help") ?
			       td_error_new(TD_BAD_ARGUMENT, "that is none of these commands") :
			       NULL;
	}
	if (there)
		TD_TRY(go(session, there));
	write_link(session, thread ?: session->halt, out);
	td_write_char(out, '\n');
	return NULL;
}
