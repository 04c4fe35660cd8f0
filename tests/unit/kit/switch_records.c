#include "tests/unit/kit/switch_records.h"

#include <linux/perf_event.h>

void write_switch_records(struct td_writer *out, const char *notation)
{
	for (; *notation; notation += 2) {
		uint32_t pid = (uint32_t)(notation[1] - '0');
		struct {
			struct perf_event_header header;
			uint32_t other_pid, other_tid, pid, tid;
			uint64_t time_ns;
		} record = { { PERF_RECORD_SWITCH_CPU_WIDE, 0, 32 }, 0, 0, pid, 100 + pid, 5000 };
		if (*notation == '-')
			record.header.misc = PERF_RECORD_MISC_SWITCH_OUT;
		else if (*notation != '+')
			record.header.type = *notation == 'L' ? PERF_RECORD_LOST : PERF_RECORD_MMAP;
		td_write(out, &record, sizeof(record));
	}
}
