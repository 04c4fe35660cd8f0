#include "trace/kernel/query/filter.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_SYMBOL_NAME 512 // the kernel's KSYM_NAME_LEN

struct td_error *td_event_filter_choose_types(struct td_event_filter *filter)
{
	TD_TRY_ALLOC(filter->types, calloc(TD_EVENT_TYPES, sizeof(bool)));
	return NULL;
}

struct td_error *td_event_filter_allow(struct td_event_filter *filter,
				       const struct td_flight *flight, const char *pattern,
				       bool *ret_known)
{
	size_t length = strcspn(pattern, ":/");
	const char *name = pattern[length] ? pattern + length + 1 : pattern;
	TD_AUTO_FREE char *system = NULL;
	TD_TRY_ALLOC(system, strndup(pattern, length));
	bool is_known = false;
	td_vec_each (format, &flight->formats) {
		bool in_system = !fnmatch(system, format->system, 0);
		bool has_name = !*name || !fnmatch(name, format->name, 0);
		if (pattern[length] ? in_system && has_name : in_system || has_name)
			is_known = filter->types[td_flight_format_type(format)] = true;
	}
	*ret_known = is_known;
	return NULL;
}

// A task's name may itself hold what would be a wildcard.
static bool fits(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

struct td_error *td_event_filter_allow_task(struct td_event_filter *filter,
					    struct td_printer *printer, const char *pattern,
					    bool *ret_known)
{
	*ret_known = fits(pattern, td_printer_comm(printer, 0)) || fits(pattern, "swapper");
	if (*ret_known)
		TD_TRY(td_map_put(&filter->named_tasks, 0, true));
	td_vec_each (row, &td_tables_comms(&printer->tables)->rows) {
		// Of several lines for one pid, events show only one.
		if (row->key > INT32_MAX ||
		    !fits(pattern, td_printer_comm(printer, (int32_t)row->key)))
			continue;
		TD_TRY(td_map_put(&filter->named_tasks, row->key, true));
		*ret_known = true;
	}
	return td_printer_check(printer);
}

static bool fits_function(const char *pattern, const char *name)
{
	char stem[MAX_SYMBOL_NAME];
	size_t length = strcspn(name, ".");
	if (!fnmatch(pattern, name, 0))
		return true;
	if (!name[length] || length >= sizeof(stem))
		return false;
	memcpy(stem, name, length);
	stem[length] = 0;
	return !fnmatch(pattern, stem, 0);
}

struct td_error *td_event_filter_allow_function(struct td_event_filter *filter,
						struct td_printer *printer, const char *pattern,
						bool *ret_known)
{
	*ret_known = false;
	td_vec_each (row, &td_tables_symbols(&printer->tables)->rows) {
		if (!fits_function(pattern, row->text))
			continue;
		TD_TRY(td_map_put(&filter->functions, row->key, true));
		*ret_known = true;
	}
	return td_printer_check(printer);
}

static bool find_code_address(const struct td_printable *entry, uint64_t *ret)
{
	switch (entry->recipe->style) {
	case TD_STYLE_GRAPH_ENTRY:
	case TD_STYLE_GRAPH_EXIT:
		return td_printable_number(entry, "func", ret);
	case TD_STYLE_FUNCTION:
	case TD_STYLE_MARKER:
	case TD_STYLE_PRINTK:
	case TD_STYLE_PUTS:
		return td_printable_number(entry, "ip", ret);
	default:
		return td_printable_number(entry, "__probe_ip", ret) ||
		       td_printable_number(entry, "__probe_func", ret);
	}
}

struct td_error *td_event_filter_test(const struct td_event_filter *filter,
				      struct td_printer *printer, const struct td_event *event,
				      bool *ret)
{
	*ret = td_event_filter_passes(filter, event->cpu, event->pid, event->type);
	if (!*ret || !filter->functions.count)
		return NULL;
	struct td_printable entry;
	TD_TRY(td_printer_entry(printer, event, &entry));
	uint64_t address;
	struct td_origin_symbol symbol;
	*ret = find_code_address(&entry, &address) &&
	       printer->origin.find_symbol(printer->origin.context, address, &symbol) &&
	       td_map_get(&filter->functions, symbol.listed_address) != TD_NONE;
	return NULL;
}

static void write_part(struct td_writer *out, const void *data, size_t size)
{
	td_write(out, &size, sizeof(size));
	if (data)
		td_write(out, data, size);
}

static void write_set(struct td_writer *out, const struct td_map *set)
{
	td_write(out, &set->count, sizeof(set->count));
	for (size_t i = 0; i < set->capacity; i++)
		if (set->slots[i].value != TD_NONE)
			td_write(out, &set->slots[i].key, sizeof(set->slots[i].key));
}

void td_event_filter_write_key(const struct td_event_filter *filter, struct td_writer *out)
{
	write_part(out, filter->cpus.ranges.items,
		   filter->cpus.ranges.count * sizeof(struct td_number_range));
	write_part(out, filter->pids.ranges.items,
		   filter->pids.ranges.count * sizeof(struct td_number_range));
	write_part(out, filter->types, filter->types ? TD_EVENT_TYPES * sizeof(bool) : 0);
	write_set(out, &filter->named_tasks);
	write_set(out, &filter->functions);
}

void td_event_filter_deinit(struct td_event_filter *filter)
{
	td_map_free(&filter->named_tasks);
	td_map_free(&filter->functions);
	td_vec_free(&filter->cpus.ranges);
	td_vec_free(&filter->pids.ranges);
	free(filter->types);
}
