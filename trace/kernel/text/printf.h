// The kernel's printf, which is not the C library's. Writers here are ones without a sink.
#pragma once

#include "trace/kernel/text/expression.h"

// An event's text is cut here. The kernel's own limit is a page or two.
#define TD_MAX_EVENT_TEXT 16384

// These return false if the record does not hold what the format asks for, having written a part.
bool td_printf_nodes(struct td_writer *out, const struct td_print_scope *scope,
		     const struct td_node *nodes);
// For trace_printk(), whose arguments the kernel's vbin_printf() packed.
bool td_printf_packed(struct td_writer *out, const struct td_origin *origin, const char *format,
		      struct td_bytes arguments);

// "%p" with the letters after it, for something in the record. `width` is -1 if there is none.
bool td_write_pointee(struct td_writer *out, const struct td_origin *origin, const char *letters,
		      int width, struct td_bytes bytes);
void td_write_hex_bytes(struct td_writer *out, struct td_bytes bytes, const char *between);
// {0x1,0x2}
void td_write_array(struct td_writer *out, const struct td_origin *origin,
		    const struct td_value *array);
// "00000000,0000000d", or as a list, "0,2-3".
bool td_write_bitmap(struct td_writer *out, const struct td_origin *origin, struct td_bytes longs,
		     size_t bits, bool as_list);

enum td_symbol_style {
	TD_SYMBOL_OFFSET = 1,  // +0x54/0x390
	TD_SYMBOL_MODULE = 2,  // [ext4]
	TD_SYMBOL_ADDRESS = 4, // <ffffffff81000054>
	TD_SYMBOL_RETURN = 8,  // a return address, which may lie just past its function
};

// The address in hex if no symbol covers it.
void td_write_symbol(struct td_writer *out, const struct td_origin *origin, uint64_t address,
		     unsigned style);
// The string at that address; or, if the trace does not have it, the address.
void td_write_constant_string(struct td_writer *out, const struct td_origin *origin,
			      uint64_t address);
