// The text of one event, after kernel/trace/trace_output.c and trace_syscalls.c.
#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/text/printer.h"
#include "trace/kernel/text/token.h"

static struct td_value value_of(const struct td_printable *entry, const char *name)
{
	return td_value_of_field(&entry->scope, td_format_fields_find(entry->recipe->fields, name));
}

bool td_printable_number(const struct td_printable *entry, const char *name, uint64_t *ret)
{
	struct td_value value = value_of(entry, name);
	*ret = value.number;
	return value.kind == TD_VALUE_NUMBER;
}

// From a field's start to the record's end: formats understate the last array, or omit its
// brackets.
static struct td_bytes tail(const struct td_printable *entry, const char *name)
{
	const struct td_format_field *field = td_format_fields_find(entry->recipe->fields, name);
	struct td_bytes record = entry->scope.record;
	size_t offset = field ? TD_MIN((size_t)field->offset, record.size) : record.size;
	return (struct td_bytes){ record.data + offset, record.size - offset };
}

void td_printer_flush(struct td_printer *printer, struct td_writer *out)
{
	struct td_writer *raw = &printer->raw;
	raw->size = TD_MIN(raw->size, TD_MAX_EVENT_TEXT);
	if (raw->size && raw->data[raw->size - 1] == '\n')
		raw->size--;
	td_write_char(raw, 0);
	for (char *part = raw->data; !raw->error && part < raw->data + raw->size;) {
		char *end = part + strcspn(part, "\t\n"), separator = *end;
		*end = 0;
		td_write_printable(out, part);
		part = end + 1;
		if (separator)
			td_write_text(out, separator == '\t' ? "\t" : "\\n");
		else if (part < raw->data + raw->size)
			td_write_char(out, '?');
	}
	raw->size = 0;
}

// As the flags ask.
static void write_place(struct td_printer *printer, uint64_t address)
{
	unsigned style = 0;
	if (printer->show & TD_SHOW_SYMBOL_OFFSET)
		style |= TD_SYMBOL_OFFSET | TD_SYMBOL_MODULE;
	if (printer->show & TD_SHOW_SYMBOL_ADDRESS)
		style |= TD_SYMBOL_ADDRESS;
	if (address)
		td_write_symbol(&printer->raw, &printer->origin, address, style);
	else
		td_write_char(&printer->raw, '0');
}

static bool write_function(struct td_printer *printer, const struct td_printable *entry)
{
	uint64_t address, caller;
	if (!td_printable_number(entry, "ip", &address) ||
	    !td_printable_number(entry, "parent_ip", &caller))
		return false;
	write_place(printer, address);
	if (caller) {
		td_write_text(&printer->raw, " <-");
		write_place(printer, caller);
	}
	return true;
}

static bool write_graph_event(struct td_printer *printer, const struct td_printable *entry)
{
	uint64_t function;
	if (!td_printable_number(entry, "func", &function))
		return false;
	bool is_exit = entry->recipe->style == TD_STYLE_GRAPH_EXIT;
	td_write_text(&printer->raw, is_exit ? "} /* " : "");
	td_write_symbol(&printer->raw, &printer->origin, function, TD_SYMBOL_MODULE);
	td_write_text(&printer->raw, is_exit ? " */" : "() {");
	return true;
}

static bool write_printk(struct td_printer *printer, const struct td_printable *entry)
{
	uint64_t address;
	if (!td_printable_number(entry, "fmt", &address))
		return false;
	const char *escaped = printer->origin.find_string(printer->origin.context, address);
	if (!escaped)
		return false;
	TD_AUTO_WRITER struct td_writer format = { 0 };
	td_write_unescaped(&format, escaped);
	td_write_char(&format, 0);
	return !format.error &&
	       td_printf_packed(&printer->raw, &printer->origin, format.data, tail(entry, "buf"));
}

static bool write_message(struct td_printer *printer, const struct td_printable *entry,
			  bool is_comment)
{
	uint64_t address;
	if (!td_printable_number(entry, "ip", &address))
		return false;
	if (!is_comment) {
		write_place(printer, address);
		td_write_text(&printer->raw, ": ");
	}
	if (entry->recipe->style == TD_STYLE_PRINTK)
		return write_printk(printer, entry);
	if (entry->recipe->style == TD_STYLE_MARKER) {
		struct td_bytes text = td_string_in(tail(entry, "buf"));
		td_write(&printer->raw, text.data, text.size);
		return true;
	}
	if (!td_printable_number(entry, "str", &address))
		return false;
	td_write_constant_string(&printer->raw, &printer->origin, address);
	return true;
}

static bool write_syscall(struct td_printer *printer, const struct td_printable *entry)
{
	struct td_writer *out = &printer->raw;
	const struct td_format_fields *fields = entry->recipe->fields;
	bool is_exit = entry->recipe->style == TD_STYLE_SYSCALL_EXIT;
	if (!fields->own.count)
		return false;
	td_writef(out, "sys_%s%s",
		  entry->recipe->name + strlen(is_exit ? "sys_exit_" : "sys_enter_"),
		  is_exit ? " -> 0x" : "(");
	// The first field is the call's number.
	for (size_t i = 1; i < fields->own.count; i++) {
		const struct td_format_field *field = &fields->own.items[i];
		struct td_value value = td_value_of_field(&entry->scope, field);
		if (value.kind != TD_VALUE_NUMBER)
			return false;
		if (!is_exit)
			td_writef(out, "%s%s: ", i == 1 ? "" : ", ", field->name);
		value = td_value_number(value.number, (struct td_c_type){ value.type.size });
		td_writef(out, "%" PRIx64, value.number);
	}
	td_write_text(out, is_exit ? "" : ")");
	return true;
}

static void write_stack(struct td_printer *printer, const struct td_printable *entry,
			struct td_writer *out)
{
	bool is_user = entry->recipe->style == TD_STYLE_USER_STACK;
	struct td_value callers = { .kind = TD_VALUE_BYTES,
				    .type = { printer->origin.long_size },
				    .bytes = tail(entry, "caller") };
	uint64_t count, end_mark = td_value_number(UINT64_MAX, callers.type).number;
	if (!td_printable_number(entry, "size", &count) || !count)
		count = UINT64_MAX;
	td_write_text(out, is_user ? "<user stack trace>" : "<stack trace>");
	for (uint64_t i = 0; i < count; i++) {
		struct td_value caller = td_value_item(&printer->origin, &callers, i);
		if (!caller.number || caller.number == end_mark)
			break;
		td_write_text(out, "\n => ");
		if (is_user)
			td_writef(&printer->raw, " <%0*" PRIx64 ">", 2 * callers.type.size,
				  caller.number);
		else
			write_place(printer, caller.number);
		td_printer_flush(printer, out);
	}
}

static bool is_text(const struct td_format_field *field)
{
	return strstr(field->type, "char") && !strstr(field->type, "unsigned");
}

static void write_value(struct td_writer *out, const struct td_print_scope *scope,
			const struct td_format_field *field)
{
	struct td_value value = td_value_of_field(scope, field);
	if (value.kind == TD_VALUE_FAULT)
		td_write_text(out, "(missing)");
	else if (value.kind == TD_VALUE_BYTES && is_text(field))
		td_write(out, value.bytes.data, td_string_in(value.bytes).size);
	else if (value.kind == TD_VALUE_BYTES)
		td_write_array(out, scope->origin, &value);
	else if (value.type.is_signed)
		td_writef(out, "%" PRId64, (int64_t)value.number);
	else if (strchr(field->type, '*') || strstr(field->type, "long"))
		td_write_hex(out, value.number);
	else
		td_write_decimal(out, value.number);
}

static void write_fields(struct td_writer *out, const struct td_printable *entry)
{
	const struct td_recipe *recipe = entry->recipe;
	if (recipe->name)
		td_writef(out, "%s:", recipe->name);
	else
		td_writef(out, "Unknown type %u", entry->event->type);
	if (!recipe->fields)
		return;
	td_vec_each (field, &recipe->fields->own) {
		if (out->size >= TD_MAX_EVENT_TEXT)
			break;
		td_writef(out, " %s=", field->name);
		write_value(out, &entry->scope, field);
	}
}

static bool write_in_style(struct td_printer *printer, const struct td_printable *entry,
			   bool is_comment)
{
	switch (entry->recipe->style) {
	case TD_STYLE_SYSCALL_ENTRY:
	case TD_STYLE_SYSCALL_EXIT:
		return write_syscall(printer, entry);
	case TD_STYLE_MARKER:
	case TD_STYLE_PRINTK:
	case TD_STYLE_PUTS:
		return write_message(printer, entry, is_comment);
	case TD_STYLE_FUNCTION:
		return write_function(printer, entry);
	case TD_STYLE_GRAPH_ENTRY:
	case TD_STYLE_GRAPH_EXIT:
		return write_graph_event(printer, entry);
	default:
		td_write_text(&printer->raw, entry->recipe->name);
		td_write_text(&printer->raw, ": ");
		return td_printf_nodes(&printer->raw, &entry->scope, entry->recipe->format.nodes);
	}
}

void td_write_body(struct td_printer *printer, const struct td_printable *entry, bool is_comment,
		   struct td_writer *out)
{
	enum td_style style = entry->recipe->style;
	if (style == TD_STYLE_KERNEL_STACK || style == TD_STYLE_USER_STACK) {
		write_stack(printer, entry, out);
		return;
	}
	if (!entry->recipe->fields || !write_in_style(printer, entry, is_comment)) {
		printer->raw.size = 0;
		write_fields(&printer->raw, entry);
	}
	td_printer_flush(printer, out);
}
