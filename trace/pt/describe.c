#include "trace/pt/describe.h"

#include <intel-pt.h>
#include <inttypes.h>

static const struct {
	const char *name, *text;
} causes[TD_CAUSE_COUNT] = {
	[TD_CAUSE_UNMAPPED] = { "unmapped-code", "no module has code at this address" },
	[TD_CAUSE_MISSING_MODULE] = { "missing-module", "the code is in a missing module" },
	[TD_CAUSE_BAD_INSTRUCTION] = { "bad-instruction", "the module has no instruction here" },
	[TD_CAUSE_UNKNOWN_RETURN] = { "unknown-return", "a return to a call that was not decoded" },
	[TD_CAUSE_MISMATCH] = { "mismatch", "the packets do not fit the code" },
	[TD_CAUSE_BAD_PACKET] = { "bad-packet", "a damaged or unknown packet" },
	[TD_CAUSE_ENDLESS_LOOP] = { "endless-loop",
				    "a loop with no way out, yet the trace goes on" },
	[TD_CAUSE_OVERFLOW] = { "overflow", "the processor's trace buffer overflowed" },
	[TD_CAUSE_LOST_DATA] = { "lost-data", "the recorder lost trace data" },
	[TD_CAUSE_LOST_SWITCHES] = { "lost-switches",
				     "context-switch records were lost, so some of what follows may be another thread's" },
};

const char *td_cause_name(enum td_cause cause)
{
	return causes[cause].name;
}

const char *td_mark_name(const struct td_mark *mark)
{
	static const char *const names[] = {
		[TD_MARK_DISABLE] = "disabled",	       [TD_MARK_SUSPEND] = "suspended",
		[TD_MARK_INTERRUPT] = "interrupt",     [TD_MARK_ERROR] = "error",
		[TD_MARK_PTWRITE] = "ptwrite",	       [TD_MARK_POWER] = "power",
		[TD_MARK_TRANSACTION] = "transaction",
	};
	return names[mark->kind];
}

static void describe_error(const struct td_mark *mark, const struct td_bundle *bundle,
			   struct td_writer *out)
{
	td_write_text(out, causes[mark->cause].text);
	if (mark->cause == TD_CAUSE_MISSING_MODULE)
		td_writef(out, ", probably %s", bundle->modules.items[mark->process].system_path);
	td_write_text(out, " (");
	if (mark->address)
		td_writef(out, "address 0x%" PRIx64 ", ", mark->address);
	td_writef(out, "trace offset %" PRIu64, mark->offset);
	if (mark->value)
		td_writef(out, ", %" PRIu64 " bytes lost", mark->value);
	td_write_char(out, ')');
}

static void describe_power(const struct td_mark *mark, struct td_writer *out)
{
	if (mark->cause == ptev_mwait)
		td_writef(out, "MWAIT with hints 0x%" PRIx64, mark->value);
	else if (mark->cause == ptev_pwre) // states are numbered as in MWAIT's hints
		td_writef(out, "entered C%" PRIu64, (mark->value + 1) & 15);
	else if (mark->cause == ptev_pwrx)
		td_writef(out, "woke from C%" PRIu64, (mark->value + 1) & 15);
	else
		td_write_text(out, "execution stopped");
}

void td_mark_describe(const struct td_mark *mark, const struct td_bundle *bundle,
		      struct td_writer *out)
{
	static const char *const transactions[] = { "began", "committed", "aborted" };
	switch (mark->kind) {
	case TD_MARK_DISABLE:
		td_write_text(out, "left the traced code, as for a system call");
		break;
	case TD_MARK_SUSPEND:
		td_write_text(out, "an interrupt, a fault or the recorder stopped tracing");
		break;
	case TD_MARK_INTERRUPT:
		td_writef(out, "interrupted before 0x%" PRIx64, mark->address);
		break;
	case TD_MARK_ERROR:
		describe_error(mark, bundle, out);
		break;
	case TD_MARK_PTWRITE:
		td_write_hex(out, mark->value);
		break;
	case TD_MARK_POWER:
		describe_power(mark, out);
		break;
	case TD_MARK_TRANSACTION:
		td_writef(out, "a transaction %s", transactions[mark->cause]);
		break;
	default:
		break;
	}
}
