// A program's files on the user's machine, in the cache folder tracedepot/gdb:
//
//     files/SHA256                 each file once, checked against its name
//     programs/KEY/setup.py        for GDB; it finds the rest from its own place
//     programs/KEY/modules/N/NAME  hard links, as are those below
//     programs/KEY/debug/          separate and split debug information
//     programs/KEY/source/         the source files that have absolute paths
//     programs/KEY/relative/_/_/_/ those that have not
//
// Names come from a trace, and so from anyone. None leads out of its folder, there are no symbolic
// links, and a module has no neighbour that GDB could take for its script.
#pragma once

#include "service/gdb/session.h"

#define TD_GDB_SCRIPT "setup.py"

// Downloads what is missing of the session's program, and sets its folder. It also removes what has
// not been used for a month.
TD_MUST_USE struct td_error *td_gdb_fetch_files(struct td_gdb_session *session);

// A new string, or NULL without memory.
TD_MUST_USE char *td_gdb_module_path(const char *folder, struct json_object *program, size_t place);
