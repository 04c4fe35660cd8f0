// Reads the fields of format files with libtraceevent. It crashes or leaks on some damaged ones, so
// it is shown only lines of the shape that kernels write. Not thread-safe.
#pragma once

#include <traceevent/event-parse.h>

#include "trace/kernel/flight/flight.h"

#define TD_PRINT_FORMAT_TITLE "\nprint fmt:"

struct td_field_parser;

TD_MUST_USE struct td_error *td_field_parser_open(uint8_t long_size, struct td_field_parser **ret);
void td_field_parser_close(struct td_field_parser *parser);
TD_DEFINE_CLEANUP(struct td_field_parser, td_field_parser_close)

// Gives NULL for a damaged format. The parser owns the result, of which only the fields are real.
TD_MUST_USE struct td_error *td_field_parser_read(struct td_field_parser *parser,
						  const struct td_flight_format *format,
						  struct tep_event **ret);
