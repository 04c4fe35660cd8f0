#include "service/gdb/session.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/number.h"
#include "base/text.h"

// A step needs only the innermost frames, and a backtrace asks for more as it goes.
#define FIRST_FRAMES 64
#define MAX_FRAMES (1 << 20)

static void clear_pages(struct td_gdb_pages *pages)
{
	td_vec_each (page, &pages->list)
		free(*page);
	td_vec_free(&pages->list);
	td_map_free(&pages->by_address);
}

void td_gdb_session_close(struct td_gdb_session *session)
{
	td_gdb_session_move(session, NULL);
	json_object_put(session->explanation);
	json_object_put(session->program);
	json_object_put(session->process);
	json_object_put(session->kept);
	clear_pages(&session->kept_pages);
	clear_pages(&session->code_pages);
	free(session->folder);
	td_remote_trace_close(&session->remote);
}

struct td_error *td_gdb_ask(struct td_gdb_session *session, struct json_object **ret,
			    const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TD_AUTO_FREE char *start = NULL, *suffix = NULL;
	if (vasprintf(&start, format, arguments) < 0)
		start = NULL;
	va_end(arguments);
	TD_TRY_ALLOC(suffix, start ? td_format("%s%crevision=%" PRIu64, start,
					       strchr(start, '?') ? '&' : '?', session->revision) :
				     NULL);
	return td_remote_get(session->remote.client, session->remote.id, suffix, ret);
}

void td_gdb_session_move(struct td_gdb_session *session, struct json_object *halt)
{
	json_object_get(halt);
	json_object_put(session->halt);
	json_object_put(TD_TAKE(session->threads));
	json_object_put(TD_TAKE(session->stacks));
	session->halt = halt;
	session->shows_kept = session->kept && td_get_bool(halt, "ended", false);
	if (session->is_code_patched)
		clear_pages(&session->code_pages);
}

struct td_error *td_gdb_threads(struct td_gdb_session *session, struct json_object **ret)
{
	if (!session->threads)
		TD_TRY(td_gdb_ask(session, &session->threads, "/debugger/threads?moment=%s",
				  td_get_string(session->halt, "moment") ?: ""));
	*ret = session->threads;
	return NULL;
}

struct td_error *td_gdb_thread(struct td_gdb_session *session, uint64_t tid,
			       struct json_object **ret)
{
	*ret = session->halt;
	if (tid == td_gdb_tid(session->halt))
		return NULL;
	struct json_object *threads = NULL;
	TD_TRY(td_gdb_threads(session, &threads));
	*ret = NULL;
	td_gdb_each (thread, threads, "threads")
		if (td_gdb_tid(thread) == tid)
			*ret = thread;
	return NULL;
}

struct td_error *td_gdb_stack(struct td_gdb_session *session, uint64_t tid, bool is_deeper,
			      struct json_object **ret)
{
	if (!session->stacks)
		TD_TRY_ALLOC(session->stacks, json_object_new_object());
	char key[24];
	snprintf(key, sizeof(key), "%" PRIu64, tid);
	*ret = json_object_object_get(session->stacks, key);
	if (*ret && !is_deeper)
		return NULL;
	size_t words = td_get_length(td_get_member(*ret, "words", json_type_array));
	struct json_object *thread = NULL;
	TD_TRY(td_gdb_thread(session, tid, &thread));
	if (!thread)
		return NULL;
	TD_AUTO_JSON struct json_object *stack = NULL;
	TD_TRY(td_gdb_ask(session, &stack, "/threads/%s/mock-stack?at=%" PRIu64 "&limit=%zu", key,
			  td_get_u64(thread, "index", 0),
			  TD_MIN(FIRST_FRAMES + 8 * words, (size_t)MAX_FRAMES)));
	if (json_object_object_add(session->stacks, key, stack) < 0)
		return td_error_no_memory();
	*ret = TD_TAKE(stack);
	return NULL;
}

uint64_t td_gdb_address(struct json_object *object, const char *key)
{
	const char *text = td_get_string(object, key) ?: "";
	uint64_t address = 0;
	return td_starts_with(text, "0x") && td_parse_u64(text + 2, 16, &address) ? address : 0;
}
