#include "service/gdb/motion.h"

#include <inttypes.h>

#include "base/text.h"
#include "service/gdb/values.h"

void td_gdb_motion_deinit(struct td_gdb_motion *motion)
{
	td_vec_free(&motion->inserted);
	td_vec_free(&motion->wanted);
	td_vec_free(&motion->ignored);
	td_map_free(&motion->seen);
}

static uint64_t *find(const struct td_gdb_addresses *addresses, uint64_t address)
{
	td_vec_each (known, addresses)
		if (*known == address)
			return known;
	return NULL;
}

struct td_error *td_gdb_set_breakpoint(struct td_gdb_motion *motion, uint64_t address,
				       bool is_inserted)
{
	uint64_t *known = find(&motion->inserted, address);
	if (known && !is_inserted)
		*known = motion->inserted.items[--motion->inserted.count];
	return !known && is_inserted ? td_vec_push(&motion->inserted, address) : NULL;
}

static struct td_error *misread(void)
{
	return td_error_new(TD_BAD_ARGUMENT, "GDB has the setup.py of another version");
}

struct td_error *td_gdb_begin_command(struct td_gdb_motion *motion, const char *text)
{
	motion->command = TD_GDB_OTHER;
	if (*text && strchr("csniuf", *text))
		motion->command = (enum td_gdb_command)(*text++);
	motion->takes_shortcuts = motion->command && strchr("sniu", (int)motion->command);
	motion->goes_to_line = td_gdb_read_word(&text, "<");
	motion->has_begun = false;
	motion->wanted.count = motion->ignored.count = 0;
	td_map_free(&motion->seen);
	if (!td_gdb_read_word(&text, ";") ||
	    !td_gdb_read_pair(&text, &motion->thread, &motion->inlined))
		return misread();
	for (uint64_t address; td_gdb_read_word(&text, ";") && td_gdb_read_number(&text, &address);)
		TD_TRY(td_vec_push(&motion->wanted, address));
	return *text ? misread() : NULL;
}

// `halt` may be NULL.
static struct td_error *set_goal(struct td_gdb_motion *motion, struct td_gdb_session *session,
				 struct json_object *halt, struct td_writer *out)
{
	td_write_char(out, '=');
	if (!td_text_equal(td_get_string(halt, "reason"), "step"))
		return NULL;
	motion->until = td_get_u64(halt, "index", 0);
	TD_AUTO_JSON struct json_object *stack = NULL;
	TD_TRY(td_gdb_ask(session, &stack, "/threads/%" PRIu64 "/mock-stack?limit=1&at=%" PRIu64,
			  td_gdb_tid(halt), motion->until));
	td_writef(out, "%" PRIx64,
		  td_gdb_address(td_get_member(stack, "registers", json_type_object), "rip"));
	return NULL;
}

struct td_error *td_gdb_aim(struct td_gdb_motion *motion, struct td_gdb_session *session,
			    const char *text, struct td_writer *out)
{
	uint64_t thread = 0, is_backward = 0, up = 0, inlined = 0;
	if (!td_gdb_read_pair(&text, &thread, &is_backward) || !td_gdb_read_word(&text, ";") ||
	    !td_gdb_read_pair(&text, &up, &inlined))
		return misread();
	TD_AUTO_JSON struct json_object *halt = NULL;
	TD_TRY(td_gdb_ask(session, &halt,
			  "/debugger/resume?moment=%s&thread=%" PRIu64
			  "&direction=%s&alone=true&by=out&up=%" PRIu64 "&inlined=%" PRIu64,
			  td_get_string(session->halt, "moment") ?: "", td_gdb_tid_of(thread),
			  is_backward ? "backward" : "forward", up, inlined));
	return set_goal(motion, session, halt, out);
}

struct td_error *td_gdb_aim_at_line(struct td_gdb_motion *motion, struct td_gdb_session *session,
				    const char *text, struct td_writer *out)
{
	uint64_t thread = 0, inlined = 0;
	bool enters_calls = td_gdb_read_word(&text, "s");
	td_gdb_read_word(&text, "n");
	if (!td_gdb_read_word(&text, ";") || !td_gdb_read_pair(&text, &thread, &inlined))
		return misread();
	TD_AUTO_JSON struct json_object *halt = NULL;
	if (!session->shows_kept)
		TD_TRY(td_gdb_ask(
			session, &halt,
			"/debugger/resume?moment=%s&thread=%" PRIu64
			"&direction=backward&alone=true&wholeLine=true&by=%s&inlined=%" PRIu64,
			td_get_string(session->halt, "moment") ?: "", td_gdb_tid_of(thread),
			enters_calls ? "line" : "over", enters_calls ? INT32_MAX : inlined));
	return set_goal(motion, session, halt, out);
}

void td_gdb_write_stop(struct td_writer *out, const struct td_gdb_session *session,
		       enum td_gdb_signal signal)
{
	td_writef(out, "T%02xthread:%" PRIx64 ";", signal, td_gdb_id_of(td_gdb_tid(session->halt)));
}

static struct td_error *read_place(struct td_gdb_session *session, uint64_t tid, uint64_t ret[2])
{
	struct json_object *registers = NULL;
	TD_TRY(td_gdb_registers(session, tid, &registers));
	ret[0] = td_gdb_address(registers, "rip");
	ret[1] = td_gdb_address(registers, "rsp");
	return NULL;
}

// Whether the kept registers are from after the last instruction: it was no fault, but completed.
static struct td_error *is_kept_later(struct td_gdb_session *session, uint64_t tid, bool *ret)
{
	uint64_t place[2] = { 0 };
	struct json_object *stack = NULL;
	*ret = false;
	if (!session->shows_kept)
		return NULL;
	TD_TRY(read_place(session, tid, place));
	TD_TRY(td_gdb_stack(session, tid, false, &stack));
	*ret = place[0] !=
	       td_gdb_address(td_get_member(stack, "registers", json_type_object), "rip");
	return NULL;
}

struct td_error *td_gdb_leave_kept(struct td_gdb_session *session, uint64_t tid)
{
	bool is_later = false;
	TD_TRY(is_kept_later(session, tid, &is_later));
	session->shows_kept = is_later;
	return NULL;
}

static struct td_error *begin(struct td_gdb_motion *motion)
{
	motion->has_begun = true;
	// The goal of `until LOCATION` is a breakpoint of GDB's own too.
	if (motion->command == TD_GDB_OTHER || motion->command == TD_GDB_UNTIL)
		return NULL;
	td_vec_each (address, &motion->inserted)
		TD_TRY(td_vec_push(&motion->ignored, *address));
	return NULL;
}

// GDB lifts the breakpoint at which it stands for one step. A step that may pass a whole call must
// not miss it there, so the user's always count.
static void write_breakpoints(const struct td_gdb_motion *motion, struct td_writer *query)
{
	const char *separator = "&breakpoints=";
	td_vec_each (address, &motion->inserted) {
		if (find(&motion->ignored, *address) || find(&motion->wanted, *address))
			continue;
		td_writef(query, "%s0x%" PRIx64, separator, *address);
		separator = ",";
	}
	td_vec_each (address, &motion->wanted) {
		td_writef(query, "%s0x%" PRIx64, separator, *address);
		separator = ",";
	}
}

static struct td_error *write_step(struct td_gdb_motion *motion, struct td_gdb_session *session,
				   const struct td_gdb_action *action, struct td_writer *query)
{
	if (action->range_end)
		td_writef(query, "&range=0x%" PRIx64 ",0x%" PRIx64, action->range_start,
			  action->range_end);
	if (!motion->takes_shortcuts || action->thread != motion->thread) {
		td_write_text(query, "&by=instruction");
		return NULL;
	}
	if (motion->command == TD_GDB_STEP)
		td_write_text(query, "&by=line");
	else
		td_writef(query, "&by=over&inlined=%" PRIu64, motion->inlined);
	uint64_t place[2] = { 0 };
	TD_TRY(read_place(session, td_gdb_tid_of(action->thread), place));
	uint64_t key = td_map_hash(place, sizeof(place));
	if (motion->command != TD_GDB_NEXTI && td_map_get(&motion->seen, key) != TD_NONE)
		td_write_text(query, "&looping=true");
	return td_map_put(&motion->seen, key, 0);
}

// GDB 13 would stop at each part of the line. If a breakpoint lies between, it has its way.
static struct td_error *go_to_line(struct td_gdb_motion *motion, struct td_gdb_session *session,
				   bool *ret_has_moved)
{
	TD_AUTO_WRITER struct td_writer query = { 0 };
	td_writef(&query, "moment=%s&thread=%" PRIu64 "&direction=backward&until=%" PRIu64,
		  td_get_string(session->halt, "moment") ?: "", td_gdb_tid_of(motion->thread),
		  motion->until);
	write_breakpoints(motion, &query);
	TD_TRY(td_writer_finish(&query));
	TD_AUTO_JSON struct json_object *halt = NULL;
	TD_TRY(td_gdb_ask(session, &halt, "/debugger/resume?%s", query.data));
	motion->goes_to_line = false;
	*ret_has_moved = td_gdb_id_of(td_gdb_tid(halt)) == motion->thread &&
			 td_get_u64(halt, "index", 0) == motion->until;
	if (*ret_has_moved)
		td_gdb_session_move(session, halt);
	return NULL;
}

static struct td_error *move(struct td_gdb_motion *motion, struct td_gdb_session *session,
			     const struct td_gdb_action *action)
{
	TD_AUTO_WRITER struct td_writer query = { 0 };
	bool is_bounded = !action->is_step && motion->command == TD_GDB_FINISH;
	td_writef(&query, "moment=%s&thread=%" PRIu64 "&direction=%s&alone=%s",
		  td_get_string(session->halt, "moment") ?: "",
		  td_gdb_tid_of(is_bounded ? motion->thread : action->thread),
		  action->is_backward ? "backward" : "forward",
		  action->is_alone ? "true" : "false");
	if (action->is_step)
		TD_TRY(write_step(motion, session, action, &query));
	if (is_bounded)
		td_writef(&query, "&until=%" PRIu64, motion->until);
	write_breakpoints(motion, &query);
	TD_TRY(td_writer_finish(&query));
	TD_AUTO_JSON struct json_object *halt = NULL;
	TD_TRY(td_gdb_ask(session, &halt, "/debugger/resume?%s", query.data));
	td_gdb_session_move(session, halt);
	// GDB has now seen the call or the loop, and finds its own way out.
	if (td_get_bool(halt, "cutShort", false))
		motion->takes_shortcuts = false;
	return NULL;
}

static struct td_error *write_halt(struct td_gdb_session *session,
				   const struct td_gdb_action *action, struct td_writer *out)
{
	const char *reason = td_get_string(session->halt, "reason");
	uint64_t tid = td_gdb_tid(session->halt);
	if (td_text_equal(reason, "start") || td_text_equal(reason, "end")) {
		td_gdb_write_stop(out, session, TD_GDB_SIGTRAP);
		td_writef(out, "replaylog:%s;", *reason == 's' ? "begin" : "end");
		return NULL;
	}
	bool is_later = false;
	TD_TRY(is_kept_later(session, tid, &is_later));
	session->shows_kept &= !is_later;
	td_gdb_write_stop(out, session, TD_GDB_SIGTRAP);
	if (!action->is_step || td_gdb_id_of(tid) != action->thread)
		td_write_text(out, "swbreak:;");
	return NULL;
}

struct td_error *td_gdb_resume(struct td_gdb_motion *motion, struct td_gdb_session *session,
			       const struct td_gdb_action *action, struct td_writer *out)
{
	if (motion->is_interrupted) {
		motion->is_interrupted = false;
		td_gdb_write_stop(out, session, TD_GDB_SIGINT);
		return NULL;
	}
	bool undoes_last = false;
	if (action->is_backward && action->is_step &&
	    td_gdb_tid_of(action->thread) == td_gdb_tid(session->halt))
		TD_TRY(is_kept_later(session, td_gdb_tid(session->halt), &undoes_last));
	if (!motion->has_begun)
		TD_TRY(begin(motion));
	if (undoes_last) {
		session->shows_kept = false;
		td_gdb_write_stop(out, session, TD_GDB_SIGTRAP);
		return NULL;
	}
	bool has_moved = false;
	if (motion->goes_to_line && action->is_backward && action->thread == motion->thread)
		TD_TRY(go_to_line(motion, session, &has_moved));
	if (!has_moved)
		TD_TRY(move(motion, session, action));
	return write_halt(session, action, out);
}
