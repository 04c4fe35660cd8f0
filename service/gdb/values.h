// Registers and memory. Where a recording kept them, they are real. Anywhere else there are only
// code, constants and the mock stack.
#pragma once

#include "service/gdb/session.h"

// Finds what the trace has kept of the process. If that may not be read, it says so, and succeeds.
TD_MUST_USE struct td_error *td_gdb_load_kept(struct td_gdb_session *session);

// By GDB's names, as the API gives them. NULL for a thread of which nothing is known.
TD_MUST_USE struct td_error *td_gdb_registers(struct td_gdb_session *session, uint64_t tid,
					      struct json_object **ret);

// The reply to `g`.
void td_gdb_write_registers(struct td_writer *out, struct json_object *registers);

// The address of a thread-local variable of the program itself.
TD_MUST_USE struct td_error *td_gdb_find_local(struct td_gdb_session *session, uint64_t tid,
					       uint64_t offset, uint64_t *ret);

// In hex, up to the first byte that is unknown.
TD_MUST_USE struct td_error *td_gdb_write_memory(struct td_gdb_session *session, uint64_t address,
						 uint64_t size, struct td_writer *out);

// GDB's <traceframe-info>: the memory that it may ask for. It takes the rest as unavailable.
TD_MUST_USE struct td_error *td_gdb_write_known_memory(struct td_gdb_session *session,
						       struct td_writer *out);
