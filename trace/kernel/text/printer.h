// The inside of a td_printer: events with their names and fields.
#pragma once

#include "base/map.h"
#include "trace/kernel/text/flags.h"
#include "trace/kernel/text/printf.h"
#include "trace/kernel/text/tables.h"
#include "trace/kernel/text/text.h"

// The kernel prints most events by their format, and these by code of its own.
enum td_style {
	TD_STYLE_FORMAT,
	TD_STYLE_SYSCALL_ENTRY,
	TD_STYLE_SYSCALL_EXIT,
	TD_STYLE_MARKER,
	TD_STYLE_PRINTK,
	TD_STYLE_PUTS,
	TD_STYLE_FUNCTION,
	TD_STYLE_GRAPH_ENTRY,
	TD_STYLE_GRAPH_EXIT,
	TD_STYLE_KERNEL_STACK,
	TD_STYLE_USER_STACK,
};

// How events of one type are printed.
struct td_recipe {
	const char *system, *name;	 // NULL if the trace has no format for them
	struct td_format_fields *fields; // NULL also if the format is damaged
	enum td_style style;
	struct td_print_format format;
};

// An event, ready to be printed.
struct td_printable {
	const struct td_event *event;
	const struct td_recipe *recipe;
	struct td_print_scope scope;
};

struct td_printer {
	struct td_tables tables;
	struct td_origin origin;
	unsigned show;
	TD_VEC(struct td_recipe) recipes; // one for each format of the flight
	struct td_map format_by_type;
	struct td_writer raw;  // text that has yet to be made harmless
	struct td_writer text; // for td_printer_text()
};

// Returns a failure that printing met, and forgets it.
TD_MUST_USE struct td_error *td_printer_check(struct td_printer *printer);

// Makes its recipe on first use.
TD_MUST_USE struct td_error *td_printer_entry(struct td_printer *printer,
					      const struct td_event *event,
					      struct td_printable *ret);

// Returns false if there is no such number in the record.
bool td_printable_number(const struct td_printable *entry, const char *name, uint64_t *ret);

// What follows the context columns, without a newline at the end. In a graph's comment, a marker
// does not say who wrote it.
void td_write_body(struct td_printer *printer, const struct td_printable *entry, bool is_comment,
		   struct td_writer *out);

// Empties `raw` into `out`, with no control character but tabs. Drops a newline at the end.
void td_printer_flush(struct td_printer *printer, struct td_writer *out);
