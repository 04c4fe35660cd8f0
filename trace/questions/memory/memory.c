// The registers and memory that a trace has kept.
#include "base/number.h"
#include "base/text.h"
#include "trace/questions/memory/registers.h"
#include "trace/questions/query.h"
#include "trace/replay/values/fault.h"

#define MAX_RANGE_BYTES (1 << 20)

static struct td_error *require_memory(const struct td_trace *trace)
{
	if (trace->bundle.attachments.cores.count)
		return NULL;
	return td_error_new(
		TD_NOT_FOUND,
		"the trace has no memory: that takes 'record --keep-memory', and a crash or a time-out");
}

static struct td_error *write_thread(struct td_json *json, struct td_trace *trace,
				     const struct td_core_thread *kept)
{
	struct td_replay_thread thread = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_trace_thread(trace, kept->tid, &thread);
	// One that had only just been made has run nothing.
	if (err || !thread.instructions)
		return err && err->code != TD_NOT_FOUND ? TD_TAKE(err) : NULL;
	td_json_begin_object(json, NULL);
	td_json_u64(json, "tid", kept->tid);
	td_json_u64(json, "index", thread.instructions - 1);
	td_json_registers(json, "registers", kept);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_process(struct td_json *json, struct td_trace *trace, uint64_t pid)
{
	TD_CLEANUP(td_kept_memory_close) struct td_kept_memory memory = { 0 };
	TD_TRY(td_kept_memory_open(&memory, trace, pid));
	const struct td_core *core = &memory.core;
	td_json_begin_object(json, NULL);
	td_json_u64(json, "pid", pid);
	td_json_u64_if(json, "signal", core->signal.si_signo, (uint32_t)core->signal.si_signo);
	if (core->signal.si_signo)
		td_json_i64(json, "signalCode", core->signal.si_code);
	else
		td_json_null(json, "signalCode");
	uint64_t address;
	if (td_fatal_address(&memory, &address))
		td_json_address(json, "faultAddress", address);
	else
		td_json_null(json, "faultAddress");
	td_json_u64(json, "keptBytes", td_core_kept_bytes(core));
	td_json_u64(json, "omittedBytes", core->omitted_bytes);
	td_json_begin_array(json, "threads");
	td_vec_each (thread, &core->threads)
		TD_TRY(write_thread(json, trace, thread));
	td_json_end_array(json);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_memory(const struct td_query *query)
{
	TD_TRY(require_memory(query->trace));
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "processes");
	td_vec_each (core, &query->trace->bundle.attachments.cores)
		TD_TRY(write_process(&json, query->trace, core->pid));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *open_process(const struct td_query *query, struct td_kept_memory *memory)
{
	const char *text = td_get_string(query->args, "pid") ?: "";
	uint64_t pid = 0;
	if (!td_parse_u64(text, 10, &pid))
		return td_error_new(TD_BAD_ARGUMENT,
				    "a process is named by its decimal pid, not \"%.80s\"", text);
	TD_TRY(require_memory(query->trace));
	return td_kept_memory_open(memory, query->trace, pid);
}

static struct td_error *read_range(struct json_object *args, uint64_t *ret_start, uint64_t *ret_end)
{
	const char *text = td_get_string(args, "address");
	uint64_t size = td_get_u64(args, "size", 0);
	if (!text || !size)
		return td_error_new(TD_BAD_ARGUMENT, "give both \"address\" and \"size\"");
	if (!td_starts_with(text, "0x") || !td_parse_u64(text + 2, 16, ret_start))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"address\" must be in hex, such as 0x7ffc1000, not \"%.80s\"",
			text);
	*ret_end = *ret_start + TD_MIN(size, UINT64_MAX - *ret_start);
	return NULL;
}

static struct td_error *check_range(struct json_object *args, const char *format)
{
	(void)format;
	return read_range(args, &(uint64_t){ 0 }, &(uint64_t){ 0 });
}

// Writes the known bytes at *at, if there are any, and moves past the unknown ones that follow.
static struct td_error *write_range(struct td_json *json, const struct td_kept_memory *memory,
				    uint64_t *at, uint64_t end)
{
	static const char digits[] = "0123456789abcdef";
	TD_AUTO_WRITER struct td_writer hex = { 0 };
	uint64_t start = *at;
	for (bool is_known = true; is_known && *at < end;) {
		struct td_memory_span span = td_kept_span(memory, *at, end - *at);
		is_known = span.bytes;
		for (size_t i = 0; is_known && i < span.size; i++) {
			td_write_char(&hex, digits[span.bytes[i] >> 4]);
			td_write_char(&hex, digits[span.bytes[i] & 0xf]);
		}
		*at += span.size;
	}
	TD_TRY(td_writer_finish(&hex));
	if (!hex.size)
		return NULL;
	td_json_begin_object(json, NULL);
	td_json_address(json, "address", start);
	td_json_u64(json, "size", hex.size / 2);
	td_json_string(json, "hex", hex.data);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_bytes(const struct td_query *query)
{
	uint64_t at = 0, end = 0;
	TD_TRY(read_range(query->args, &at, &end));
	TD_CLEANUP(td_kept_memory_close) struct td_kept_memory memory = { 0 };
	TD_TRY(open_process(query, &memory));
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "ranges");
	while (at < end)
		TD_TRY(write_range(&json, &memory, &at, end));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_core(const struct td_query *query)
{
	TD_CLEANUP(td_kept_memory_close) struct td_kept_memory memory = { 0 };
	TD_TRY(open_process(query, &memory));
	for (size_t at = 0; at < memory.file.size && !query->out->error; at += MAX_RANGE_BYTES)
		td_write(query->out, memory.file.data + at,
			 TD_MIN(memory.file.size - at, MAX_RANGE_BYTES));
	return NULL;
}

static const struct td_parameter parameters[] = { TD_REVISION_PARAMETER, { 0 } };

static const struct td_parameter range_parameters[] = {
	{ "address", TD_STRING },
	{ "size", TD_INTEGER, 1, MAX_RANGE_BYTES },
	{ 0 },
};

const struct td_question td_memory_question = {
	.path = "/v1/traces/{id}/memory",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_memory,
	.reads_memory = true,
};

const struct td_question td_memory_bytes_question = {
	.path = "/v1/traces/{id}/memory/{pid}/bytes",
	.parameters = range_parameters,
	.formats = TD_CHOICES("json"),
	.check = check_range,
	.on_pt = answer_bytes,
	.reads_memory = true,
};

const struct td_question td_memory_core_question = {
	.path = "/v1/traces/{id}/memory/{pid}/core",
	.formats = TD_CHOICES("core"),
	.on_pt = answer_core,
	.reads_memory = true,
	.file_suffixes = TD_CHOICES(".core"),
};
