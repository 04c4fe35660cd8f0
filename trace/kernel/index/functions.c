#include "trace/kernel/index/functions.h"

#include "trace/kernel/text/printer.h"

struct td_error *td_traced_functions_init(struct td_traced_functions *functions,
					  const struct td_flight *flight)
{
	return td_printer_open(flight, &functions->printer);
}

void td_traced_functions_deinit(struct td_traced_functions *functions)
{
	td_printer_closep(&functions->printer);
	td_map_free(&functions->seen_addresses);
	td_names_deinit(&functions->names);
}

void td_traced_functions_enter(struct td_traced_functions *functions,
			       const struct td_flight_instance *instance)
{
	td_printer_set_instance(functions->printer, instance);
	td_map_free(&functions->seen_addresses);
}

// An exit counts too: the entry may have been overwritten.
static bool read_address(const struct td_printable *entry, uint64_t *ret)
{
	enum td_style style = entry->recipe->style;
	if (style == TD_STYLE_FUNCTION)
		return td_printable_number(entry, "ip", ret);
	return (style == TD_STYLE_GRAPH_ENTRY || style == TD_STYLE_GRAPH_EXIT) &&
	       td_printable_number(entry, "func", ret);
}

struct td_error *td_traced_functions_note(struct td_traced_functions *functions,
					  const struct td_event *event)
{
	struct td_printable entry;
	TD_TRY(td_printer_entry(functions->printer, event, &entry));
	uint64_t address;
	if (!read_address(&entry, &address) ||
	    td_map_get(&functions->seen_addresses, address) != TD_NONE)
		return NULL;
	const struct td_origin *origin = &functions->printer->origin;
	struct td_origin_symbol symbol;
	if (!origin->find_symbol(origin->context, address, &symbol))
		return td_printer_check(functions->printer);
	uint32_t number;
	TD_TRY(td_names_intern(&functions->names, symbol.name, &number));
	// Only to save look-ups: the map need not grow with the addresses of a damaged trace.
	if (functions->seen_addresses.count > 4 * functions->names.list.count)
		return NULL;
	return td_map_put(&functions->seen_addresses, address, number);
}
