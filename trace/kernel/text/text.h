// Events as the kernel's `trace` file shows them. Not thread-safe.
//
// The only control characters in the text are tabs, and the newlines that the layout has.
#pragma once

#include "base/writer.h"
#include "trace/kernel/flight/merge.h"

// Keeps the formats and symbols that it has read.
struct td_printer;

// `flight` must outlive it.
TD_MUST_USE struct td_error *td_printer_open(const struct td_flight *flight,
					     struct td_printer **ret);
void td_printer_close(struct td_printer *printer);
TD_DEFINE_CLEANUP(struct td_printer, td_printer_close)

// Sets the flags for what follows, from a list such as "sym_offset,nocontext_info", or NULL for the
// defaults. Fails with TD_BAD_ARGUMENT.
TD_MUST_USE struct td_error *td_printer_set_flags(struct td_printer *printer, const char *list);

// Says whose events follow. Those of an earlier boot have other addresses, and no tasks' names.
void td_printer_set_instance(struct td_printer *printer, const struct td_flight_instance *instance);

// What follows an event's context columns. It lasts until the next call.
TD_MUST_USE struct td_error *td_printer_text(struct td_printer *printer,
					     const struct td_event *event, const char **ret);

// "<idle>" for 0, and "<...>" if it is not known.
const char *td_printer_comm(struct td_printer *printer, int32_t pid);
