// Speaks GDB's remote protocol for a session.
#pragma once

#include "service/gdb/session.h"

// Answers what comes from `input` until GDB leaves. A request that fails is told to the user, and
// only a broken connection is an error.
TD_MUST_USE struct td_error *td_gdb_serve(struct td_gdb_session *session, int input, int output);
