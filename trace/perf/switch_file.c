#include "trace/perf/switch_file.h"

// The kernel starts a task's PT event, which stamps the time, a moment before it writes the
// record of the switch. The turn is dated back by this much at most, to take in that stamp.
#define LEAD_NS 100000

static void write_record(struct td_switch_file *file, struct perf_event_header header,
			 const struct td_perf_record *record, uint64_t time_ns)
{
	uint64_t body[] = { 0, record->lost_count };
	size_t body_bytes = header.type == PERF_RECORD_LOST ? 16 : 8;
	uint64_t sample_id[] = { (uint64_t)record->tid << 32 | record->pid, time_ns };
	header.size = (uint16_t)(sizeof(header) + body_bytes + sizeof(sample_id));
	td_write(file->out, &header, sizeof(header));
	td_write(file->out, body, body_bytes);
	td_write(file->out, sample_id, sizeof(sample_id));
}

static void write_switch(struct td_switch_file *file, const struct td_perf_record *record, bool out)
{
	if (!out && file->tid && file->tid == record->tid)
		return;
	uint64_t time_ns = record->sample.time_ns;
	if (!out && file->follows_tasks && !file->tid && time_ns > LEAD_NS)
		time_ns = TD_MAX(time_ns - LEAD_NS, file->latest_ns + 1);
	struct perf_event_header header = { .type = PERF_RECORD_SWITCH_CPU_WIDE,
					    .misc = out ? PERF_RECORD_MISC_SWITCH_OUT : 0 };
	write_record(file, header, record, time_ns);
	file->latest_ns = record->sample.time_ns;
	file->tid = out ? 0 : record->tid;
}

void td_switch_file_add(struct td_switch_file *file, const struct td_perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		write_switch(file, record, record->switches_out);
		break;
	// No switch is recorded for the task that runs when tracing starts, nor for the last exit
	// of a task that takes its events with it.
	case PERF_RECORD_ITRACE_START:
		write_switch(file, record, false);
		break;
	case PERF_RECORD_EXIT:
		if (file->follows_tasks)
			write_switch(file, record, true);
		break;
	case PERF_RECORD_LOST:
		write_record(file, (struct perf_event_header){ .type = PERF_RECORD_LOST }, record,
			     record->sample.time_ns);
		file->tid = 0;
		break;
	default:
		break;
	}
}
