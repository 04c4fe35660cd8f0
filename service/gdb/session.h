// A trace as one GDB sees it: the program, the present moment, and what the server said of that.
#pragma once

#include "base/map.h"
#include "service/client/remote.h"

struct td_gdb_page;

// Memory that was asked for, page by page. All zeroes is none.
struct td_gdb_pages {
	TD_VEC(struct td_gdb_page *) list;
	struct td_map by_address;
};

// All zeroes is a closed one.
struct td_gdb_session {
	struct td_remote_trace remote;
	uint64_t revision;
	struct json_object *explanation; // or NULL, until it is needed
	struct json_object *program;	 // as /debugger/program gave it
	struct json_object *process;	 // as /debugger/threads gave it at first
	char *folder;			 // see files.h

	struct json_object *halt;    // has the moment, and the thread that stopped there
	struct json_object *threads; // at that moment; or NULL, until they are needed
	struct json_object *stacks;  // the mock stacks of those threads, by tid

	bool has_memory;
	struct json_object *kept; // the process in /memory, if it is there and may be read
	bool shows_kept;	  // the moment is that of its registers and memory
	struct td_gdb_pages kept_pages, code_pages;
	bool is_code_patched;
};

void td_gdb_session_close(struct td_gdb_session *session);

// GETs the trace's URL and what the format gives, at the session's revision. The caller puts it.
TD_MUST_USE TD_PRINTF(3) struct td_error *td_gdb_ask(struct td_gdb_session *session,
						     struct json_object **ret, const char *format,
						     ...);

// Takes a reference to a reply of /debugger/resume or /debugger/threads, whose moment it is now.
void td_gdb_session_move(struct td_gdb_session *session, struct json_object *halt);

// These three lend what lasts until the session moves.
TD_MUST_USE struct td_error *td_gdb_threads(struct td_gdb_session *session,
					    struct json_object **ret);
// Gives NULL for a thread that is not alive.
TD_MUST_USE struct td_error *td_gdb_thread(struct td_gdb_session *session, uint64_t tid,
					   struct json_object **ret);
// The same. With `is_deeper`, it has more frames than the last, which it ends.
TD_MUST_USE struct td_error *td_gdb_stack(struct td_gdb_session *session, uint64_t tid,
					  bool is_deeper, struct json_object **ret);

static inline uint64_t td_gdb_tid(struct json_object *object)
{
	return td_get_u64(object, "tid", 0);
}

// The protocol reserves 0, which is the tid of a kernel trace's first CPU.
#define TD_GDB_THREAD_ZERO 0x7fffffffU

static inline uint64_t td_gdb_id_of(uint64_t tid)
{
	return tid ?: TD_GDB_THREAD_ZERO;
}

static inline uint64_t td_gdb_tid_of(uint64_t id)
{
	return id == TD_GDB_THREAD_ZERO ? 0 : id;
}

// A member such as "0x401a2f", or else 0.
uint64_t td_gdb_address(struct json_object *object, const char *key);

// Declares `item`, each of the array `key` in turn.
#define td_gdb_each(item, object, key)                                                          \
	for (struct json_object *item##s_ = td_get_member(object, key, json_type_array), *item; \
	     item##s_; item##s_ = NULL)                                                         \
		for (size_t item##_place = 0;                                                   \
		     item##_place < td_get_length(item##s_) &&                                  \
		     ((item) = json_object_array_get_idx(item##s_, item##_place), true);        \
		     item##_place++)
