#include "service/gdb/stub.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "service/gdb/documents.h"
#include "service/gdb/files.h"
#include "service/gdb/moments.h"
#include "service/gdb/motion.h"
#include "service/gdb/values.h"
#include "service/output/print.h"

#define FAILED "E01"
#define NO_SCRIPT                           \
	"have GDB source %s/" TD_GDB_SCRIPT \
	" before it connects. Without that, loops are slow, and `finish` shows 0 for a result that is not known"
// A reply may grow to twice this, by hex digits or escapes.
#define MAX_REPLY_BYTES ((uint64_t)TD_GDB_PACKET_BYTES / 2 - 8)

struct stub {
	struct td_gdb_session *session;
	struct td_gdb_motion motion;
	struct td_gdb_reader reader;
	struct td_writer wire, reply;
	uint64_t general, resumed; // threads, as `H` has set them
	bool skips_acks, has_script, has_warned, has_jumped, has_left;
};

static void stub_free(struct stub *stub)
{
	td_gdb_motion_deinit(&stub->motion);
	td_writer_deinit(&stub->wire);
	td_writer_deinit(&stub->reply);
	free(stub);
}
TD_DEFINE_CLEANUP(struct stub, stub_free)

// Only while GDB waits for a stop, or for a monitor command.
static void say(struct stub *stub, const char *text, size_t size)
{
	for (size_t at = 0; at < size; at += MAX_REPLY_BYTES) {
		TD_AUTO_WRITER struct td_writer body = { 0 };
		td_write_char(&body, 'O');
		td_gdb_write_hex(&body, text + at, TD_MIN(size - at, MAX_REPLY_BYTES));
		td_gdb_write_packet(&stub->wire, body.data, body.size);
	}
}

static void say_error(struct stub *stub, struct td_error *err)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	td_write_text(&text, "tracedepot: ");
	td_write_printable(&text, err->message);
	td_write_char(&text, '\n');
	say(stub, text.data, text.size);
	td_error_free(err);
}

static struct td_error *malformed(const struct stub *stub)
{
	return td_error_new(TD_BAD_ARGUMENT, "GDB's packet '%.40s' is not understood",
			    stub->reader.text);
}

static uint64_t stopped_thread(const struct stub *stub)
{
	return td_gdb_id_of(td_gdb_tid(stub->session->halt));
}

static struct td_error *list_features(struct stub *stub, const char *text)
{
	(void)text;
	td_writef(&stub->reply,
		  "PacketSize=%x;QStartNoAckMode+;ReverseStep+;ReverseContinue+;swbreak+;"
		  "ConditionalBreakpoints+",
		  TD_GDB_PACKET_BYTES);
	td_gdb_write_document_names(&stub->reply);
	return NULL;
}

static struct td_error *stop_acks(struct stub *stub, const char *text)
{
	(void)text;
	stub->skips_acks = true;
	return NULL;
}

static struct td_error *leave(struct stub *stub, const char *text)
{
	(void)text;
	stub->has_left = true;
	return NULL;
}

static struct td_error *tell_stop(struct stub *stub, const char *text)
{
	(void)text;
	td_gdb_write_stop(&stub->reply, stub->session, TD_GDB_SIGTRAP);
	return NULL;
}

static struct td_error *read_document(struct stub *stub, const char *text)
{
	TD_AUTO_FREE char *name = NULL;
	TD_TRY_ALLOC(name, strndup(text, strcspn(text, ":")));
	const char *range = strrchr(text, ':');
	uint64_t start = 0, size = 0;
	if (!range || !td_gdb_read_word(&range, ":") || !td_gdb_read_pair(&range, &start, &size))
		return malformed(stub);
	// GDB reads the threads once it has stopped for good.
	stub->motion.is_interrupted &= !td_text_equal(name, "threads");
	TD_AUTO_WRITER struct td_writer document = { 0 };
	TD_TRY(td_gdb_write_document(stub->session, name, &document));
	start = TD_MIN(start, document.size);
	size = TD_MIN(TD_MIN(size, MAX_REPLY_BYTES), document.size - start);
	td_write_char(&stub->reply, start + size < document.size ? 'm' : 'l');
	if (size)
		td_write(&stub->reply, document.data + start, size);
	return NULL;
}

static struct td_error *choose_thread(struct stub *stub, const char *text)
{
	uint64_t *chosen = td_gdb_read_word(&text, "c") ? &stub->resumed : &stub->general;
	td_gdb_read_word(&text, "g");
	return td_gdb_read_thread(&text, chosen) ? NULL : malformed(stub);
}

static struct td_error *check_thread(struct stub *stub, const char *text)
{
	uint64_t id = 0;
	struct json_object *thread = NULL;
	if (td_gdb_read_thread(&text, &id))
		TD_TRY(td_gdb_thread(stub->session, td_gdb_tid_of(id), &thread));
	td_write_text(&stub->reply, thread ? "OK" : FAILED);
	return NULL;
}

static struct td_error *read_registers(struct stub *stub, const char *text)
{
	(void)text;
	struct json_object *registers = NULL;
	TD_TRY(td_gdb_registers(stub->session, td_gdb_tid_of(stub->general ?: stopped_thread(stub)),
				&registers));
	td_gdb_write_registers(&stub->reply, registers);
	return NULL;
}

static struct td_error *read_memory(struct stub *stub, const char *text)
{
	uint64_t address = 0, size = 0;
	if (!td_gdb_read_pair(&text, &address, &size))
		return malformed(stub);
	TD_TRY(td_gdb_write_memory(stub->session, address, TD_MIN(size, MAX_REPLY_BYTES),
				   &stub->reply));
	td_write_text(&stub->reply, stub->reply.size ? "" : FAILED);
	return NULL;
}

static struct td_error *find_local(struct stub *stub, const char *text)
{
	uint64_t thread = 0, offset = 0, address = 0;
	if (!td_gdb_read_pair(&text, &thread, &offset))
		return malformed(stub);
	if (!td_text_equal(text, ",0"))
		return td_error_new(TD_NOT_FOUND,
				    "a library's thread-local variables cannot be found");
	TD_TRY(td_gdb_find_local(stub->session, td_gdb_tid_of(thread), offset, &address));
	td_writef(&stub->reply, "%" PRIx64, address);
	return NULL;
}

static struct td_error *refuse_change(struct stub *stub, const char *text)
{
	(void)stub, (void)text;
	return td_error_new(TD_BAD_ARGUMENT,
			    "a recording cannot be changed, nor its functions called");
}

static struct td_error *change_breakpoint(struct stub *stub, const char *text)
{
	bool inserts = stub->reader.text[0] == 'Z';
	uint64_t type = 0, address = 0;
	if (!td_gdb_read_pair(&text, &type, &address))
		return malformed(stub);
	if (type > 1 || strchr(text, ';'))
		return td_error_new(TD_BAD_ARGUMENT,
				    "%s needs values, and a trace has only the path that was taken",
				    type > 1 ? "a watchpoint" : "this breakpoint's condition");
	return td_gdb_set_breakpoint(&stub->motion, address, inserts);
}

static struct td_error *resume(struct stub *stub, struct td_gdb_action action)
{
	if (!stub->has_script && !stub->has_warned)
		say_error(stub, td_error_new(TD_BAD_ARGUMENT, NO_SCRIPT, stub->session->folder));
	stub->has_warned = true;
	if (!action.thread)
		action.thread = stub->motion.thread ?: stub->general ?: stopped_thread(stub);
	struct td_error *err = td_gdb_resume(&stub->motion, stub->session, &action, &stub->reply);
	stub->general = 0;
	if (err) {
		say_error(stub, err);
		stub->reply.size = 0;
		td_gdb_write_stop(&stub->reply, stub->session, TD_GDB_NO_SIGNAL);
	}
	return NULL;
}

static struct td_error *resume_forwards(struct stub *stub, const char *text)
{
	struct td_gdb_action action;
	return td_gdb_read_actions(text, &action) ? resume(stub, action) : malformed(stub);
}

// `s` and `c`, with or without a `b` before them.
static struct td_error *resume_plainly(struct stub *stub, const char *text)
{
	return resume(stub, (struct td_gdb_action){ .is_step = text[-1] == 's',
						    .is_backward = stub->reader.text[0] == 'b',
						    .is_alone = stub->resumed,
						    .thread = stub->resumed });
}

static struct td_error *run_monitor(struct stub *stub, const char *text)
{
	TD_AUTO_WRITER struct td_writer line = { 0 }, said = { 0 };
	for (uint8_t byte; td_gdb_read_byte(&text, &byte);)
		td_write(&line, &byte, 1);
	TD_TRY(td_writer_finish(&line));
	TD_AUTO_JSON struct json_object *before = json_object_get(stub->session->halt);
	uint64_t thread = stub->motion.thread ?: stub->general ?: stopped_thread(stub);
	struct td_error *err =
		td_gdb_monitor(stub->session, td_gdb_tid_of(thread), line.data, &said);
	stub->has_jumped = stub->session->halt != before;
	if (stub->has_jumped && !stub->has_script)
		td_write_text(&said, "GDB shows it after: maintenance flush register-cache\n");
	say(stub, said.data, said.size);
	if (err)
		say_error(stub, err);
	return NULL;
}

// GDB shows memory as unavailable only in a tracepoint's frame, so setup.py selects this one.
static struct td_error *select_frame(struct stub *stub, const char *text)
{
	td_write_text(&stub->reply, td_text_equal(text, "0") ? "F0" : "F-1");
	return NULL;
}

static struct td_error *tell_script(struct stub *stub, const char *text)
{
	(void)text;
	td_writef(&stub->reply, "%" PRIx64 ",%d,%d", stopped_thread(stub), stub->has_jumped,
		  stub->session->shows_kept);
	stub->has_script = true;
	stub->has_jumped = false;
	return NULL;
}

static struct td_error *begin_command(struct stub *stub, const char *text)
{
	return td_gdb_begin_command(&stub->motion, text);
}

static struct td_error *aim(struct stub *stub, const char *text)
{
	return td_gdb_aim(&stub->motion, stub->session, text, &stub->reply);
}

static struct td_error *aim_at_line(struct stub *stub, const char *text)
{
	return td_gdb_aim_at_line(&stub->motion, stub->session, text, &stub->reply);
}

static struct td_error *hide_values(struct stub *stub, const char *text)
{
	uint64_t thread = 0;
	if (!td_gdb_read_thread(&text, &thread))
		return malformed(stub);
	return td_gdb_leave_kept(stub->session, td_gdb_tid_of(thread));
}

// The first that a packet begins with answers it: by its handler, and then by its text.
static const struct request {
	const char *start;
	struct td_error *(*handle)(struct stub *stub, const char *rest);
	const char *text;
} requests[] = {
	{ "qSupported", list_features },
	{ "QStartNoAckMode", stop_acks, "OK" },
	{ "qXfer:", read_document },
	{ "qAttached", NULL, "0" },
	{ "qGetTLSAddr:", find_local },
	{ "qRcmd,", run_monitor, "OK" },
	{ "QTFrame:", select_frame },
	{ "qtracedepot.state", tell_script },
	{ "Qtracedepot.command:", begin_command, "OK" },
	{ "Qtracedepot.aim:", aim },
	{ "Qtracedepot.line:", aim_at_line },
	{ "Qtracedepot.leave:", hide_values, "OK" },
	{ "vCont?", NULL, "vCont;c;C;s;S;r" },
	{ "vCont", resume_forwards },
	{ "vKill", leave, "OK" },
	{ "bs", resume_plainly },
	{ "bc", resume_plainly },
	{ "s", resume_plainly },
	{ "c", resume_plainly },
	{ "?", tell_stop },
	{ "H", choose_thread, "OK" },
	{ "T", check_thread },
	{ "g", read_registers },
	{ "m", read_memory },
	{ "Z", change_breakpoint, "OK" },
	{ "z", change_breakpoint, "OK" },
	{ "G", refuse_change },
	{ "M", refuse_change },
	{ "D", leave, "OK" },
	{ "k", leave },
};

// A packet that is not known gets an empty reply.
static void answer(struct stub *stub)
{
	const char *text = stub->reader.text;
	const struct request *request = NULL;
	for (size_t i = 0; i < TD_COUNT(requests) && !request; i++)
		request = td_gdb_read_word(&text, requests[i].start) ? &requests[i] : NULL;
	stub->reply.size = 0;
	if (request && request->handle && !td_succeeded(request->handle(stub, text))) {
		stub->reply.size = 0;
		td_write_text(&stub->reply, FAILED);
	} else if (request && request->text) {
		td_write_text(&stub->reply, request->text);
	}
	if (stub->reader.text[0] != 'k')
		td_gdb_write_packet(&stub->wire, stub->reply.data, stub->reply.size);
}

static struct td_error *take(struct stub *stub, char byte)
{
	enum td_gdb_event event = td_gdb_reader_take(&stub->reader, byte);
	stub->motion.is_interrupted |= event == TD_GDB_INTERRUPT;
	if (event != TD_GDB_PACKET && event != TD_GDB_GARBLED)
		return NULL;
	if (!stub->skips_acks)
		td_write_char(&stub->wire, event == TD_GDB_PACKET ? '+' : '-');
	if (event == TD_GDB_PACKET)
		answer(stub);
	else if (stub->skips_acks)
		td_gdb_write_packet(&stub->wire, FAILED, strlen(FAILED));
	return td_writer_finish(&stub->reply) ?: td_writer_finish(&stub->wire);
}

struct td_error *td_gdb_serve(struct td_gdb_session *session, int input, int output)
{
	TD_CLEANUP(stub_freep) struct stub *stub = NULL;
	TD_TRY_ALLOC(stub, calloc(1, sizeof(*stub)));
	stub->session = session;
	stub->wire = (struct td_writer){ .sink = td_sink_fd, .context = &output };
	while (!stub->has_left) {
		char bytes[4096];
		ssize_t count = TEMP_FAILURE_RETRY(read(input, bytes, sizeof(bytes)));
		if (count < 0 && errno != ECONNRESET)
			return td_error_os("cannot read from GDB");
		stub->has_left = count <= 0;
		for (ssize_t i = 0; i < count && !stub->has_left; i++)
			TD_TRY(take(stub, bytes[i]));
	}
	return NULL;
}
