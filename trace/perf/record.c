#include "trace/perf/record.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_TOOL_TYPE 64

// The fields that are still to be read. Past their end, it yields zeroes.
struct fields {
	const uint8_t *at, *end;
	bool is_cut;
};

static void take(struct fields *fields, void *ret, size_t size)
{
	if ((size_t)(fields->end - fields->at) < size) {
		fields->is_cut = true;
		return;
	}
	memcpy(ret, fields->at, size);
	fields->at += size;
}

static uint32_t take_u32(struct fields *fields)
{
	uint32_t value = 0;
	take(fields, &value, sizeof(value));
	return value;
}

static uint64_t take_u64(struct fields *fields)
{
	uint64_t value = 0;
	take(fields, &value, sizeof(value));
	return value;
}

static const char *take_text(struct fields *fields)
{
	if (memchr(fields->at, 0, (size_t)(fields->end - fields->at)))
		return (const char *)fields->at;
	fields->is_cut = true;
	return "";
}

// Takes the sample id off the end of `body`.
static void take_sample_id(struct fields *body, uint64_t type, struct td_perf_sample_id *ret)
{
	type &= TD_PERF_SAMPLE_ID_FIELDS;
	int size = 8 * __builtin_popcountll(type);
	if (body->end - body->at < size) {
		body->is_cut = true;
		return;
	}
	struct fields fields = { body->end - size, body->end };
	body->end = fields.at;
	if (type & PERF_SAMPLE_TID) {
		ret->pid = take_u32(&fields);
		ret->tid = take_u32(&fields);
	}
	if (type & PERF_SAMPLE_TIME)
		ret->time_ns = take_u64(&fields);
	if (type & PERF_SAMPLE_ID)
		ret->id = take_u64(&fields);
	if (type & PERF_SAMPLE_STREAM_ID)
		take_u64(&fields);
	if (type & PERF_SAMPLE_CPU)
		ret->cpu = (uint32_t)take_u64(&fields);
	if (type & PERF_SAMPLE_IDENTIFIER)
		ret->id = take_u64(&fields);
}

static void take_task(struct fields *fields, struct td_perf_record *record)
{
	record->pid = take_u32(fields);
	record->tid = take_u32(fields);
}

// MMAP2 has either the device and inode here, or the build id.
static void take_file_identity(struct fields *fields, struct td_perf_record *record)
{
	struct {
		uint8_t size, reserved[3], bytes[TD_PERF_BUILD_ID_BYTES];
	} id = { 0 };
	take(fields, &id, sizeof(id));
	if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return;
	for (size_t i = 0; i < id.size && i < sizeof(id.bytes); i++)
		snprintf(record->mmap.build_id + 2 * i, 3, "%02x", id.bytes[i]);
}

static void take_mmap(struct fields *fields, struct td_perf_record *record)
{
	struct td_perf_mmap *mmap = &record->mmap;
	take_task(fields, record);
	mmap->address = take_u64(fields);
	mmap->length = take_u64(fields);
	mmap->file_offset = take_u64(fields);
	mmap->is_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	mmap->is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		take_file_identity(fields, record);
		uint32_t protection = take_u32(fields);
		take_u32(fields); // flags
		// Old kernels, and perf's own records for the kernel, leave it 0.
		if (protection)
			mmap->is_code = protection & PROT_EXEC;
	}
	mmap->path = take_text(fields);
}

static void take_body(struct fields *fields, struct td_perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(fields, record);
		break;
	case PERF_RECORD_COMM:
		take_task(fields, record);
		record->comm.name = take_text(fields);
		record->comm.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = take_u32(fields);
		record->parent.pid = take_u32(fields);
		record->tid = take_u32(fields);
		record->parent.tid = take_u32(fields);
		uint64_t time_ns = take_u64(fields);
		record->sample.time_ns = record->sample.time_ns ?: time_ns;
		break;
	case PERF_RECORD_ITRACE_START:
		take_task(fields, record);
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_u64(fields); // the other task
		__attribute__((fallthrough));
	case PERF_RECORD_SWITCH:
		record->switches_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
		break;
	case PERF_RECORD_AUX:
		record->aux.offset = take_u64(fields);
		record->aux.size = take_u64(fields);
		record->aux.flags = take_u64(fields);
		break;
	case PERF_RECORD_LOST:
		take_u64(fields); // the event's id
		__attribute__((fallthrough));
	case PERF_RECORD_LOST_SAMPLES:
		record->lost_count = take_u64(fields);
		break;
	default:
		break;
	}
}

struct td_error *td_perf_record_next(struct td_bytes data, size_t *offset,
				     struct td_perf_record *ret)
{
	struct perf_event_header header = { 0 };
	struct fields fields = { data.data + *offset, data.data + data.size };
	take(&fields, &header, sizeof(header));
	if (fields.is_cut || header.size > data.size - *offset)
		return td_error_new(TD_INVALID, "the perf record at offset %zu is cut short",
				    *offset);
	if (header.size < sizeof(header))
		return td_error_new(TD_INVALID,
				    "the perf record at offset %zu has a size of %u bytes", *offset,
				    header.size);
	*ret = (struct td_perf_record){ .type = header.type,
					.misc = header.misc,
					.bytes = { data.data + *offset, header.size } };
	*offset += header.size;
	return NULL;
}

struct td_error *td_perf_record_parse(struct td_perf_record *record,
				      const struct perf_event_attr *attr)
{
	if (record->type == PERF_RECORD_SAMPLE || record->type >= FIRST_TOOL_TYPE)
		return NULL;
	struct fields fields = { record->bytes.data + sizeof(struct perf_event_header),
				 record->bytes.data + record->bytes.size };
	if (attr->sample_id_all)
		take_sample_id(&fields, attr->sample_type, &record->sample);
	record->pid = record->sample.pid;
	record->tid = record->sample.tid;
	take_body(&fields, record);
	if (fields.is_cut)
		return td_error_new(TD_INVALID,
				    "a perf record of type %u is too short at %zu bytes",
				    record->type, record->bytes.size);
	return NULL;
}

int td_perf_record_compare(const void *a, const void *b)
{
	const struct td_perf_record *left = a, *right = b;
	return TD_COMPARE(left->sample.time_ns, right->sample.time_ns) ?:
		       TD_COMPARE((uintptr_t)left->bytes.data, (uintptr_t)right->bytes.data);
}
