// The function_graph tracer's lines, after kernel/trace/trace_functions_graph.c.
#include <inttypes.h>
#include <stdio.h>

#include "trace/questions/kernel/printout.h"

#define TASK_WIDTH 14
#define MAX_INDENTED_DEPTH 256
#define RULE " ------------------------------------------\n"

// An entry or an exit. Only an exit has the last two.
struct call {
	uint64_t function;
	int depth;
	uint64_t duration_ns, overruns;
};

static bool shows(const struct td_printout *printout, unsigned column)
{
	unsigned show = printout->printer->show;
	return show & TD_SHOW_CONTEXT && show & column;
}

void td_write_graph_header(const struct td_printout *printout)
{
	static const struct {
		unsigned column;
		const char *lines[2];
	} titles[] = {
		{ TD_SHOW_CONTEXT, { "#", "#" } },
		{ TD_SHOW_GRAPH_TIME, { "     TIME       ", "      |         " } },
		{ TD_SHOW_GRAPH_CPU, { " CPU", " |  " } },
		{ TD_SHOW_GRAPH_TASK, { "  TASK/PID       ", "   |    |        " } },
		{ TD_SHOW_GRAPH_DURATION, { "  DURATION   ", "   |   |      " } },
		{ TD_SHOW_CONTEXT,
		  { "               FUNCTION CALLS\n", "               |   |   |   |\n" } },
	};
	for (size_t line = 0; line < 2; line++)
		for (size_t i = 0; i < TD_COUNT(titles); i++)
			if (shows(printout, titles[i].column))
				td_write_text(printout->out, titles[i].lines[line]);
}

static void write_task(const struct td_printout *printout, int32_t pid)
{
	char task[24];
	int length = snprintf(task, sizeof(task), "%.7s-%d",
			      td_printer_comm(printout->printer, pid), pid);
	int spaces = TD_MAX(TASK_WIDTH - length, 0);
	td_writef(printout->out, "%*s", spaces / 2, "");
	td_write_printable(printout->out, task);
	td_writef(printout->out, "%*s", spaces - spaces / 2, "");
}

static void write_switch(const struct td_printout *printout, struct td_printout_cpu *cpu,
			 const struct td_event *event)
{
	if (cpu->has_task && cpu->pid != event->pid) {
		td_writef(printout->out, RULE " %*u) ", printout->cpu_digits, event->cpu);
		write_task(printout, cpu->pid);
		td_write_text(printout->out, " => ");
		write_task(printout, event->pid);
		td_write_text(printout->out, "\n" RULE "\n");
	}
	cpu->has_task = true;
	cpu->pid = event->pid;
}

static void write_columns(const struct td_printout *printout, const struct td_event *event)
{
	if (shows(printout, TD_SHOW_GRAPH_TIME))
		td_writef(printout->out, "%5" PRIu64 ".%06" PRIu64 " |  ", event->time / 1000000000,
			  event->time % 1000000000 / 1000);
	if (shows(printout, TD_SHOW_GRAPH_CPU))
		td_writef(printout->out, " %*u) ", printout->cpu_digits, event->cpu);
	if (shows(printout, TD_SHOW_GRAPH_TASK)) {
		write_task(printout, event->pid);
		td_write_text(printout->out, " | ");
	}
}

static char overhead_mark(uint64_t duration_ns)
{
	const char *mark = " +!#*@$";
	for (uint64_t above_ns = 10000; mark[1] && duration_ns > above_ns; above_ns *= 10)
		mark++;
	return *mark;
}

// Microseconds, with as many decimals as fit in seven digits.
static void write_duration(const struct td_printout *printout, uint64_t duration_ns)
{
	char text[32];
	int whole = snprintf(text, sizeof(text), "%" PRIu64 ".%03" PRIu64, duration_ns / 1000,
			     duration_ns % 1000) -
		    4;
	int length = whole < 7 ? TD_MIN(whole + 4, 8) : whole;
	td_writef(printout->out, "%c %.*s us %*s|  ",
		  shows(printout, TD_SHOW_GRAPH_OVERHEAD) ? overhead_mark(duration_ns) : ' ',
		  length, text, TD_MAX(8 - length, 0), "");
}

// Everything before the function's name. `exit` may be NULL.
static void begin_line(const struct td_printout *printout, const struct td_event *event,
		       const struct call *exit, int depth)
{
	write_columns(printout, event);
	if (shows(printout, TD_SHOW_GRAPH_DURATION) && exit)
		write_duration(printout, exit->duration_ns);
	else if (shows(printout, TD_SHOW_GRAPH_DURATION))
		td_write_text(printout->out, "              |  ");
	td_writef(printout->out, "%*s", 2 * depth, "");
}

static void mark_interrupt(const struct td_printout *printout, const struct td_event *event,
			   uint64_t function, const char *arrow)
{
	if (function < printout->irq_entry_start || function >= printout->irq_entry_end)
		return;
	write_columns(printout, event);
	td_writef(printout->out, shows(printout, TD_SHOW_GRAPH_DURATION) ? "  %s |\n" : "%s\n",
		  arrow);
}

static bool read_call(const struct td_printable *entry, struct call *ret)
{
	uint64_t depth, start_ns = 0, end_ns = 0;
	if (!td_printable_number(entry, "func", &ret->function) ||
	    !td_printable_number(entry, "depth", &depth))
		return false;
	if (entry->recipe->style == TD_STYLE_GRAPH_EXIT &&
	    (!td_printable_number(entry, "calltime", &start_ns) ||
	     !td_printable_number(entry, "rettime", &end_ns) ||
	     !td_printable_number(entry, "overrun", &ret->overruns)))
		return false;
	ret->depth = (int)TD_MIN(TD_MAX((int64_t)depth, 0), MAX_INDENTED_DEPTH);
	ret->duration_ns = end_ns - start_ns;
	return true;
}

// A leaf is an entry whose exit is the next thing on its CPU.
static struct td_error *find_leaf_exit(const struct td_printout *printout,
				       const struct td_event *event, uint64_t function,
				       struct call *exit, bool *ret_found)
{
	const struct td_event *next = td_merge_peek_cpu(&printout->selection->merge);
	*ret_found = false;
	if (!next || next->lost || next->pid != event->pid ||
	    !td_event_filter_passes(&printout->selection->filter, next->cpu, next->pid, next->type))
		return NULL;
	struct td_printable entry;
	TD_TRY(td_printer_entry(printout->printer, next, &entry));
	*ret_found = entry.recipe->style == TD_STYLE_GRAPH_EXIT && read_call(&entry, exit) &&
		     exit->function == function;
	return NULL;
}

static struct td_error *write_entry(const struct td_printout *printout, struct td_printout_cpu *cpu,
				    const struct td_event *event, const struct call *call)
{
	struct td_printer *printer = printout->printer;
	struct call exit;
	bool is_leaf;
	TD_TRY(find_leaf_exit(printout, event, call->function, &exit, &is_leaf));
	cpu->is_exit_folded = is_leaf;
	cpu->depth = call->depth - is_leaf;
	if (call->depth < TD_GRAPH_DEPTH)
		cpu->entered[call->depth] = is_leaf ? 0 : call->function;

	mark_interrupt(printout, event, call->function, "==========>");
	begin_line(printout, event, is_leaf ? &exit : NULL, call->depth);
	td_write_symbol(&printer->raw, &printer->origin, call->function, TD_SYMBOL_MODULE);
	td_printer_flush(printer, printout->out);
	td_write_text(printout->out, is_leaf ? "();\n" : "() {\n");
	if (is_leaf)
		mark_interrupt(printout, event, call->function, "<==========");
	return NULL;
}

static void write_exit(const struct td_printout *printout, struct td_printout_cpu *cpu,
		       const struct td_printable *entry, const struct call *call)
{
	bool was_entered = false;
	if (call->depth < TD_GRAPH_DEPTH) {
		was_entered = cpu->entered[call->depth] == call->function;
		cpu->entered[call->depth] = 0;
	}
	cpu->depth = call->depth - 1;

	begin_line(printout, entry->event, call, call->depth);
	if (was_entered)
		td_write_char(printout->out, '}');
	else
		td_write_body(printout->printer, entry, false, printout->out);
	td_write_char(printout->out, '\n');
	if (printout->printer->show & TD_SHOW_GRAPH_OVERRUN)
		td_writef(printout->out, " (Overruns: %" PRIu64 ")\n", call->overruns);
	mark_interrupt(printout, entry->event, call->function, "<==========");
}

static void write_comment(const struct td_printout *printout, const struct td_printout_cpu *cpu,
			  const struct td_printable *entry)
{
	begin_line(printout, entry->event, NULL, cpu->depth > 0 ? cpu->depth + 1 : 0);
	td_write_text(printout->out, "/* ");
	td_write_body(printout->printer, entry, true, printout->out);
	td_write_text(printout->out, " */\n");
}

struct td_error *td_write_graph_lines(struct td_printout *printout, struct td_printout_cpu *cpu,
				      const struct td_printable *entry, bool *ret_written)
{
	enum td_style style = entry->recipe->style;
	*ret_written = style != TD_STYLE_FUNCTION && style != TD_STYLE_KERNEL_STACK;
	if (!*ret_written)
		return NULL;
	if (cpu->is_exit_folded) {
		cpu->is_exit_folded = false;
		return NULL;
	}
	write_switch(printout, cpu, entry->event);
	struct call call;
	if (style == TD_STYLE_GRAPH_ENTRY && read_call(entry, &call))
		return write_entry(printout, cpu, entry->event, &call);
	if (style == TD_STYLE_GRAPH_EXIT && read_call(entry, &call))
		write_exit(printout, cpu, entry, &call);
	else
		write_comment(printout, cpu, entry);
	return NULL;
}
