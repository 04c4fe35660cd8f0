#include "trace/kernel/text/printer.h"

#include "base/text.h"

static enum td_style style_of(const struct td_flight_format *format)
{
	static const char *const ftrace_events[] = {
		[TD_STYLE_MARKER] = "print",
		[TD_STYLE_PRINTK] = "bprint",
		[TD_STYLE_PUTS] = "bputs",
		[TD_STYLE_FUNCTION] = "function",
		[TD_STYLE_GRAPH_ENTRY] = "funcgraph_entry",
		[TD_STYLE_GRAPH_EXIT] = "funcgraph_exit",
		[TD_STYLE_KERNEL_STACK] = "kernel_stack",
		[TD_STYLE_USER_STACK] = "user_stack",
	};
	if (td_text_equal(format->system, "syscalls")) {
		if (td_starts_with(format->name, "sys_enter_"))
			return TD_STYLE_SYSCALL_ENTRY;
		if (td_starts_with(format->name, "sys_exit_"))
			return TD_STYLE_SYSCALL_EXIT;
	}
	for (unsigned style = 0; style < TD_COUNT(ftrace_events); style++)
		if (td_text_equal(format->system, "ftrace") &&
		    td_text_equal(format->name, ftrace_events[style]))
			return style;
	return TD_STYLE_FORMAT;
}

// A return probe's format has "function <- caller", but the kernel prints them the other way round.
static void put_caller_first(struct td_node *format)
{
	struct td_node *function = format ? format->next : NULL;
	if (!function || !function->next || function->op != TD_OP_FIELD ||
	    strcmp(function->field->name, "__probe_func") != 0)
		return;
	struct td_node *caller = function->next;
	function->next = caller->next;
	caller->next = function;
	format->next = caller;
}

static struct td_error *make_recipe(struct td_printer *printer,
				    const struct td_flight_format *format, struct td_recipe *recipe)
{
	recipe->system = format->system;
	recipe->name = format->name;
	TD_TRY(td_format_fields_parse(format->text, printer->tables.flight->long_size,
				      &recipe->fields));
	if (!recipe->fields)
		return NULL;
	recipe->style = style_of(format);
	const char *title = strstr(format->text, TD_PRINT_FORMAT_TITLE);
	if (!title)
		return NULL;
	TD_TRY(td_print_format_parse(title + strlen(TD_PRINT_FORMAT_TITLE), recipe->fields,
				     &printer->origin, &recipe->format));
	put_caller_first(recipe->format.nodes);
	return NULL;
}

struct td_error *td_printer_entry(struct td_printer *printer, const struct td_event *event,
				  struct td_printable *ret)
{
	static const struct td_recipe unknown;
	*ret = (struct td_printable){ event, &unknown, { &printer->origin, event->data } };
	uint32_t number = td_map_get(&printer->format_by_type, event->type);
	if (number == TD_NONE)
		return NULL;
	struct td_recipe *recipe = &printer->recipes.items[number];
	ret->recipe = recipe;
	if (recipe->name)
		return NULL;
	return make_recipe(printer, &printer->tables.flight->formats.items[number], recipe);
}

struct td_error *td_printer_open(const struct td_flight *flight, struct td_printer **ret)
{
	TD_CLEANUP(td_printer_closep) struct td_printer *printer = NULL;
	TD_TRY_ALLOC(printer, calloc(1, sizeof(*printer)));
	printer->tables.flight = flight;
	printer->origin = td_tables_origin(&printer->tables);
	TD_TRY(td_vec_resize(&printer->recipes, flight->formats.count));
	for (uint32_t i = 0; i < flight->formats.count; i++) {
		uint16_t type = td_flight_format_type(&flight->formats.items[i]);
		if (type)
			TD_TRY(td_map_put(&printer->format_by_type, type, i));
	}
	TD_TRY(td_printer_set_flags(printer, NULL));
	*ret = TD_TAKE(printer);
	return NULL;
}

void td_printer_close(struct td_printer *printer)
{
	td_vec_each (recipe, &printer->recipes) {
		td_print_format_deinit(&recipe->format);
		td_format_fields_free(recipe->fields);
	}
	td_vec_free(&printer->recipes);
	td_map_free(&printer->format_by_type);
	td_tables_deinit(&printer->tables);
	td_writer_deinit(&printer->raw);
	td_writer_deinit(&printer->text);
	free(printer);
}

struct td_error *td_printer_set_flags(struct td_printer *printer, const char *list)
{
	return td_show_parse(list, &printer->show);
}

void td_printer_set_instance(struct td_printer *printer, const struct td_flight_instance *instance)
{
	td_tables_set_boot(&printer->tables, instance->last_boot);
}

struct td_error *td_printer_check(struct td_printer *printer)
{
	return printer->tables.error ? TD_TAKE(printer->tables.error) : TD_TAKE(printer->raw.error);
}

const char *td_printer_comm(struct td_printer *printer, int32_t pid)
{
	return pid ? td_tables_comm(&printer->tables, pid) ?: "<...>" : "<idle>";
}

struct td_error *td_printer_text(struct td_printer *printer, const struct td_event *event,
				 const char **ret)
{
	struct td_printable entry;
	TD_TRY(td_printer_entry(printer, event, &entry));
	printer->text.size = 0;
	td_write_body(printer, &entry, false, &printer->text);
	TD_TRY(td_printer_check(printer));
	TD_TRY(td_writer_finish(&printer->text));
	*ret = printer->text.data;
	return NULL;
}
