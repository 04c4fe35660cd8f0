#include <inttypes.h>

#include "trace/questions/kernel/printout.h"

#define COMM_WIDTH 16

// The bits of common_flags.
enum {
	IRQS_OFF = 0x01,
	NEED_RESCHED_LAZY = 0x02,
	NEED_RESCHED = 0x04,
	HARDIRQ = 0x08,
	SOFTIRQ = 0x10,
	PREEMPT_RESCHED = 0x20,
	NMI = 0x40,
	BH_OFF = 0x80,
};

void td_write_context_header(const struct td_printout *printout)
{
	const struct td_selection *selection = printout->selection;
	td_writef(printout->out,
		  "# entries-in-buffer/entries-written: %" PRIu64 "/%" PRIu64 "   #P:%zu\n"
		  "#\n"
		  "#                                _-----=> irqs-off/BH-disabled\n"
		  "#                               / _----=> need-resched\n"
		  "#                              | / _---=> hardirq/softirq\n"
		  "#                              || / _--=> preempt-depth\n"
		  "#                              ||| / _-=> migrate-disable\n"
		  "#                              |||| /     delay\n"
		  "#           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION\n"
		  "#              | |         |   |||||     |         |\n",
		  selection->total, selection->total + printout->overruns,
		  selection->instance->cpus.count);
}

// The letter whose place in `letters` is the binary number that the three flags make.
static char letter(const char *letters, uint64_t flags, unsigned one, unsigned two, unsigned four)
{
	return letters[!!(flags & one) + 2 * !!(flags & two) + 4 * !!(flags & four)];
}

static void write_state(struct td_writer *out, const struct td_printable *entry)
{
	static const char counts[] = ".123456789abcdef";
	// These lie between common_type and common_pid in every kernel.
	uint8_t flags = entry->event->data.data[2], preempt_count = entry->event->data.data[3];
	td_write_char(out, letter(".dbD", flags, IRQS_OFF, BH_OFF, 0));
	td_write_char(out,
		      letter(".npNlbLB", flags, NEED_RESCHED, PREEMPT_RESCHED, NEED_RESCHED_LAZY));
	td_write_char(out, letter(".shHzzZZ", flags, SOFTIRQ, HARDIRQ, NMI));
	td_write_char(out, counts[preempt_count & 0xf]);
	td_write_char(out, counts[preempt_count >> 4]);
}

void td_write_context(const struct td_printout *printout, const struct td_printable *entry)
{
	const struct td_event *event = entry->event;
	struct td_writer *out = printout->out;
	const char *comm = td_printer_comm(printout->printer, event->pid);
	td_write(out, "                ", COMM_WIDTH - strnlen(comm, COMM_WIDTH));
	td_write_printable(out, comm);
	td_writef(out, "-%-7d [%03u] ", event->pid, event->cpu);
	write_state(out, entry);
	uint64_t us = event->time / 1000 + (event->time % 1000 >= 500);
	if (printout->is_in_ns)
		td_writef(out, " %5" PRIu64 ".%06" PRIu64 ": ", us / 1000000, us % 1000000);
	else
		td_writef(out, " %12" PRIu64 ": ", event->time);
}
