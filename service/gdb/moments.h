// The moments that a person can name: an instruction, a failure or a suspect.
#pragma once

#include "service/gdb/session.h"

// Opens the trace that the command line names, at the moment that it names or else at the failure,
// and fetches its files. Close `session` even after a failure.
TD_MUST_USE struct td_error *td_gdb_session_open(struct td_gdb_session *session,
						 const struct td_arguments *arguments);

// Carries out one of GDB's `monitor` commands, and writes what it says. `tid` is GDB's thread.
TD_MUST_USE struct td_error *td_gdb_monitor(struct td_gdb_session *session, uint64_t tid,
					    char *line, struct td_writer *out);
