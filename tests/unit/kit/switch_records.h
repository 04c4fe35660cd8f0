// Context-switch records from a short notation.
#pragma once

#include "base/writer.h"

// Each pair of characters is a record: "+1" and "-1" switch process 1 (thread 101) in and out,
// "L0" is a loss and "M0" a record of another type.
void write_switch_records(struct td_writer *out, const char *notation);
