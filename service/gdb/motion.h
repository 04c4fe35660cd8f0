// From GDB's breakpoints and its orders to resume, to /debugger/resume and a stop reply.
//
// That alone is correct, but GDB then looks at every turn of a loop and at every return of a
// recursion. So setup.py says which command it is running, and the server passes what that would.
#pragma once

#include "service/gdb/packet.h"
#include "service/gdb/session.h"

// A TD_VEC.
struct td_gdb_addresses {
	uint64_t *items;
	size_t count, capacity;
};

// The letters are setup.py's.
enum td_gdb_command {
	TD_GDB_OTHER = '\0',
	TD_GDB_CONTINUE = 'c',
	TD_GDB_STEP = 's',
	TD_GDB_NEXT = 'n',
	TD_GDB_NEXTI = 'i',
	TD_GDB_UNTIL = 'u',
	TD_GDB_FINISH = 'f', // either way, to `until`
};

// All zeroes is one without breakpoints.
struct td_gdb_motion {
	struct td_gdb_addresses inserted;
	bool is_interrupted;

	// The command that is running.
	enum td_gdb_command command;
	uint64_t thread, inlined;
	struct td_gdb_addresses wanted;	 // the user's breakpoints
	struct td_gdb_addresses ignored; // GDB's own for libraries, longjmp and exceptions
	bool has_begun, takes_shortcuts;
	bool goes_to_line;  // its first step backwards is to `until`
	struct td_map seen; // the places from which it has stepped
	uint64_t until;	    // as td_gdb_aim() has set it
};

void td_gdb_motion_deinit(struct td_gdb_motion *motion);

TD_MUST_USE struct td_error *td_gdb_set_breakpoint(struct td_gdb_motion *motion, uint64_t address,
						   bool is_inserted);

// Reads "LETTER;THREAD,INLINED" and a ";ADDRESS" for each of the user's breakpoints. A "<" after
// the letter sets `goes_to_line`.
TD_MUST_USE struct td_error *td_gdb_begin_command(struct td_gdb_motion *motion, const char *text);

// Reads "THREAD,BACKWARD;UP,INLINED", and finds where that frame is left. It writes "=" and
// the address there, unless the trace ends first.
TD_MUST_USE struct td_error *td_gdb_aim(struct td_gdb_motion *motion,
					struct td_gdb_session *session, const char *text,
					struct td_writer *out);

// The same for the start of the line before. It reads "LETTER;THREAD,INLINED".
TD_MUST_USE struct td_error *td_gdb_aim_at_line(struct td_gdb_motion *motion,
						struct td_gdb_session *session, const char *text,
						struct td_writer *out);

// Moves the session, and writes the stop reply. `action` names a thread.
TD_MUST_USE struct td_error *td_gdb_resume(struct td_gdb_motion *motion,
					   struct td_gdb_session *session,
					   const struct td_gdb_action *action,
					   struct td_writer *out);

// Shows the mock stack in place of the kept values, unless that would move the thread.
TD_MUST_USE struct td_error *td_gdb_leave_kept(struct td_gdb_session *session, uint64_t tid);

// GDB's numbers for signals. With the first, it says only that the program has stopped.
enum td_gdb_signal { TD_GDB_NO_SIGNAL, TD_GDB_SIGINT = 2, TD_GDB_SIGTRAP = 5 };

void td_gdb_write_stop(struct td_writer *out, const struct td_gdb_session *session,
		       enum td_gdb_signal signal);
