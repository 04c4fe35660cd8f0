// What GDB reads with qXfer: the processor, the program, its libraries and its threads.
#pragma once

#include "service/gdb/session.h"

// Writes the whole of the one with that name. Fails with TD_NOT_FOUND for any other name.
TD_MUST_USE struct td_error *td_gdb_write_document(struct td_gdb_session *session, const char *name,
						   struct td_writer *out);

// Lists them for the reply to qSupported.
void td_gdb_write_document_names(struct td_writer *out);
