#include "trace/questions/kernel/printout.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

static void printout_deinit(struct td_printout *printout)
{
	td_vec_free(&printout->cpus);
	td_map_free(&printout->cpu_by_id);
}

static struct td_error *printout_init(struct td_printout *printout)
{
	const struct td_flight_instance *instance = printout->selection->instance;
	TD_TRY(td_vec_resize(&printout->cpus, instance->cpus.count));
	uint32_t last_cpu = 0;
	for (uint32_t i = 0; i < instance->cpus.count; i++) {
		const struct td_flight_cpu *cpu = &instance->cpus.items[i];
		TD_TRY(td_map_put(&printout->cpu_by_id, cpu->id, i));
		last_cpu = TD_MAX(last_cpu, cpu->id);
		if (td_number_list_has(&printout->selection->filter.cpus, cpu->id))
			printout->overruns += cpu->overruns;
	}
	printout->cpu_digits = snprintf(NULL, 0, "%u", last_cpu);
	printout->is_in_ns = td_clock_counts_nanoseconds(instance->clock);
	return NULL;
}

static void begin_graph(struct td_printout *printout)
{
	struct td_tables *tables = &printout->printer->tables;
	printout->is_graph = true;
	printout->irq_entry_start = td_tables_address_of(tables, "__irqentry_text_start");
	if (printout->irq_entry_start)
		printout->irq_entry_end = td_tables_address_of(tables, "__irqentry_text_end");
}

static bool is_graph_entry(const struct td_printable *entry)
{
	return entry->recipe->style == TD_STYLE_GRAPH_ENTRY ||
	       entry->recipe->style == TD_STYLE_GRAPH_EXIT;
}

// A trace.dat does not name its tracer, so the first event may have to tell.
static struct td_error *write_header(struct td_printout *printout, const struct td_event *first)
{
	const char *tracer = printout->selection->instance->tracer;
	struct td_printable entry;
	if (first)
		TD_TRY(td_printer_entry(printout->printer, first, &entry));
	if (td_text_equal(tracer, "function_graph") || (first && is_graph_entry(&entry)))
		begin_graph(printout);
	td_write_text(printout->out, "# tracer: ");
	td_write_printable(printout->out, tracer ?: printout->is_graph ? "function_graph" : "nop");
	td_write_text(printout->out, "\n#\n");
	if (printout->is_graph)
		td_write_graph_header(printout);
	else if (printout->printer->show & TD_SHOW_CONTEXT)
		td_write_context_header(printout);
	return NULL;
}

static void write_loss(struct td_writer *out, const struct td_event *event)
{
	if (event->lost == TD_LOST_UNKNOWN)
		td_writef(out, "CPU:%u [LOST EVENTS]\n", event->cpu);
	else
		td_writef(out, "CPU:%u [LOST %" PRIu64 " EVENTS]\n", event->cpu, event->lost);
}

static struct td_error *write_event(struct td_printout *printout, const struct td_event *event,
				    bool is_first)
{
	uint32_t number = td_map_get(&printout->cpu_by_id, event->cpu);
	struct td_printout_cpu *cpu = &printout->cpus.items[number];
	bool is_cpus_first = !cpu->has_started;
	cpu->has_started = true;
	struct td_printable entry;
	TD_TRY(td_printer_entry(printout->printer, event, &entry));

	// What a full buffer overwrote before its first event is counted in the header.
	if (event->lost &&
	    !(is_cpus_first && printout->selection->instance->cpus.items[number].overruns))
		write_loss(printout->out, event);
	if (!printout->is_graph && is_graph_entry(&entry))
		begin_graph(printout);
	if (printout->is_graph) {
		bool is_written;
		TD_TRY(td_write_graph_lines(printout, cpu, &entry, &is_written));
		if (is_written)
			return NULL;
	} else if (is_cpus_first && !is_first && printout->marks_starts) {
		td_writef(printout->out, "##### CPU %u buffer started ####\n", event->cpu);
	}
	if (printout->printer->show & TD_SHOW_CONTEXT)
		td_write_context(printout, &entry);
	td_write_body(printout->printer, &entry, false, printout->out);
	td_write_char(printout->out, '\n');
	return NULL;
}

struct td_error *td_printer_list(struct td_printer *printer, struct td_selection *selection,
				 uint64_t count, struct td_writer *out)
{
	TD_CLEANUP(printout_deinit) struct td_printout printout = { printer, selection, out };
	TD_TRY(printout_init(&printout));
	// With events left out, a CPU's first line need not be where its buffer starts.
	printout.marks_starts = printout.overruns && !selection->index &&
				!td_event_filter_thins(&selection->filter);
	const struct td_event *event;
	TD_TRY(td_selection_next(selection, &event));
	TD_TRY(write_header(&printout, event));
	for (uint64_t i = 0; event && i < count && !out->error; i++) {
		TD_TRY(write_event(&printout, event, i == 0));
		TD_TRY(td_printer_check(printer));
		TD_TRY(td_selection_next(selection, &event));
	}
	return NULL;
}
