#include "trace/bundle/switches.h"

#include <linux/perf_event.h>
#include <string.h>

// LLDB's bounds, beyond which a file is taken not to hold perf records at all.
#define MAX_RECORD_BYTES 8000
#define MAX_RECORD_TYPE 118

// What PERF_SAMPLE_TID and PERF_SAMPLE_TIME append to every record.
struct sample_id {
	uint32_t pid, tid;
	uint64_t time_ns;
};

static struct td_error *read_header(struct td_bytes file, size_t offset,
				    struct perf_event_header *ret)
{
	size_t left = file.size - offset;
	if (left < sizeof(*ret))
		return td_error_new(TD_INVALID, "the record at offset %zu is cut short", offset);
	memcpy(ret, file.data + offset, sizeof(*ret));
	if (ret->size < sizeof(*ret) || ret->size > MAX_RECORD_BYTES)
		return td_error_new(TD_INVALID, "the record at offset %zu has a size of %u bytes",
				    offset, ret->size);
	if (ret->type > MAX_RECORD_TYPE)
		return td_error_new(TD_INVALID, "the record at offset %zu has the unknown type %u",
				    offset, ret->type);
	if (ret->size > left)
		return td_error_new(TD_INVALID, "the record at offset %zu is cut short", offset);
	return NULL;
}

// The sample id follows `body_bytes` of the record's own fields.
static bool read_sample_id(struct td_switch *record, size_t body_bytes)
{
	struct sample_id id;
	size_t at = sizeof(struct perf_event_header) + body_bytes;
	if (record->record.size < at + sizeof(id))
		return false;
	memcpy(&id, record->record.data + at, sizeof(id));
	record->pid = id.pid;
	record->tid = id.tid;
	record->time_ns = id.time_ns;
	return true;
}

struct td_error *td_switch_next(struct td_bytes file, size_t *offset, struct td_switch *ret)
{
	if (*offset >= file.size) {
		*ret = (struct td_switch){ .kind = TD_SWITCH_END };
		return NULL;
	}
	struct perf_event_header header = { 0 };
	TD_TRY(read_header(file, *offset, &header));
	struct td_switch record = { .kind = TD_SWITCH_OTHER,
				    .record = { file.data + *offset, header.size } };
	if (header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
		bool is_out = header.misc & PERF_RECORD_MISC_SWITCH_OUT;
		record.kind = is_out ? TD_SWITCH_OUT : TD_SWITCH_IN;
		if (!read_sample_id(&record, 8))
			return td_error_new(
				TD_INVALID,
				"the switch at offset %zu has no thread id and time; record with sample_id_all, PERF_SAMPLE_TID and PERF_SAMPLE_TIME",
				*offset);
	} else if (header.type == PERF_RECORD_LOST || header.type == PERF_RECORD_LOST_SAMPLES) {
		record.kind = TD_SWITCH_LOST;
		read_sample_id(&record, header.type == PERF_RECORD_LOST ? 16 : 8);
	}
	*offset += header.size;
	*ret = record;
	return NULL;
}
