// What makes two recordings runs of the same command.
#pragma once

#include "base/writer.h"
#include "trace/bundle/recording.h"

// Writes the command without what differs from one checkout, build or run to the next: where the
// checkout lies, the names of temporary folders, and the hash in the name of Cargo's programs.
TD_MUST_USE struct td_error *td_command_write_essence(const struct td_recording *recording,
						      struct td_writer *out);

// The base name of a program that is the system's, such as `sh` or `make`, and so says nothing of
// what was tested. NULL for any other.
const char *td_command_launcher(const struct td_recording *recording);
