// The kernel's log, and what it says of the crash.
#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/dump/internal.h"
#include "trace/kernel/dump/recorder.h"

#define MAX_LOG_BYTES (64 << 20)
#define MAX_RECORDS (4 << 20)
#define MAX_RECORD_BYTES 2048

// A descriptor's state_var holds its id and, in the top two bits, its state.
#define STATE_SHIFT 62
#define ID_MASK ((UINT64_C(1) << STATE_SHIFT) - 1)

static void write_record(struct td_dump_reader *reader, uint64_t time_ns, uint64_t address,
			 uint64_t length, struct td_writer *out)
{
	char text[MAX_RECORD_BYTES + 1];
	td_dump_reader_string(reader, address, text, TD_MIN(length, MAX_RECORD_BYTES) + 1);
	if (out->size > MAX_LOG_BYTES)
		td_dump_reader_check(reader, td_error_new(TD_TOO_LARGE, "it is over %d MiB",
							  MAX_LOG_BYTES >> 20));
	for (char *rest = text; rest && !reader->error;)
		td_writef(out, "[%5" PRIu64 ".%06" PRIu64 "] %s\n", time_ns / 1000000000,
			  time_ns % 1000000000 / 1000, strsep(&rest, "\n"));
}

static void write_described(struct td_dump_reader *reader, uint64_t ring, uint64_t descriptor,
			    uint64_t info, struct td_writer *out)
{
	uint64_t bits =
		td_dump_reader_get(reader, ring, "printk_ringbuffer.text_data_ring.size_bits");
	uint64_t data = td_dump_reader_get(reader, ring, "printk_ringbuffer.text_data_ring.data");
	uint64_t begin = td_dump_reader_get(reader, descriptor, "prb_desc.text_blk_lpos.begin");
	uint64_t next = td_dump_reader_get(reader, descriptor, "prb_desc.text_blk_lpos.next");
	bits %= 64;
	// A block that would cross the ring's end lies at its start. An odd position means no text.
	uint64_t offset = begin >> bits == (next - 1) >> bits ? begin % (UINT64_C(1) << bits) : 0;
	write_record(reader, td_dump_reader_get(reader, info, "printk_info.ts_nsec"),
		     data + offset + sizeof(uint64_t), // past the block's id
		     begin & 1 ? 0 : td_dump_reader_get(reader, info, "printk_info.text_len"), out);
}

// Since Linux 5.10: a ring of descriptors, and one of text.
static void write_ring(struct td_dump_reader *reader, struct td_writer *out)
{
	uint64_t ring = td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "prb"));
	uint64_t bits = td_dump_reader_get(reader, ring, "printk_ringbuffer.desc_ring.count_bits");
	uint64_t descriptors =
		td_dump_reader_get(reader, ring, "printk_ringbuffer.desc_ring.descs");
	uint64_t infos = td_dump_reader_get(reader, ring, "printk_ringbuffer.desc_ring.infos");
	uint64_t head = td_dump_reader_get(reader, ring, "printk_ringbuffer.desc_ring.head_id");
	uint64_t tail = td_dump_reader_get(reader, ring, "printk_ringbuffer.desc_ring.tail_id");
	uint64_t committed = td_dump_reader_enum(reader, "desc_committed");
	uint64_t finalized = td_dump_reader_enum(reader, "desc_finalized");
	uint64_t count = TD_MIN(((head - tail) & ID_MASK) + 1, MAX_RECORDS);
	for (uint64_t i = 0; i < count && !reader->error; i++) {
		uint64_t id = (head + 1 - count + i) & ID_MASK;
		uint64_t slot = id % (UINT64_C(1) << bits % 64);
		uint64_t descriptor = descriptors + slot * td_dump_reader_size(reader, "prb_desc");
		uint64_t state = td_dump_reader_get(reader, descriptor, "prb_desc.state_var");
		if (state == (committed << STATE_SHIFT | id) ||
		    state == (finalized << STATE_SHIFT | id))
			write_described(reader, ring, descriptor,
					infos + slot * td_dump_reader_size(reader, "printk_info"),
					out);
	}
}

// Before that: one buffer of records, where one of length 0 leads back to the start.
static void write_buffer(struct td_dump_reader *reader, struct td_writer *out)
{
	uint64_t buffer = td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "log_buf"));
	uint64_t at = td_dump_reader_u32(reader, td_dump_reader_symbol(reader, "log_first_idx"));
	uint64_t count = td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "log_next_seq")) -
			 td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "log_first_seq"));
	for (uint64_t i = 0; i < TD_MIN(count, MAX_RECORDS) && !reader->error; i++) {
		if (!td_dump_reader_get(reader, buffer + at, "printk_log.len"))
			at = 0;
		uint64_t record = buffer + at;
		write_record(reader, td_dump_reader_get(reader, record, "printk_log.ts_nsec"),
			     record + td_dump_reader_size(reader, "printk_log"),
			     td_dump_reader_get(reader, record, "printk_log.text_len"), out);
		at += td_dump_reader_get(reader, record, "printk_log.len");
	}
}

// The last line whose text begins so, without its time; or NULL.
static const char *find_last(const char *log, const char *start)
{
	const char *found = NULL;
	for (const char *line = log; *line; line = strchr(line, '\n') + 1) {
		const char *text = strchr(line, ']') + 2;
		found = td_starts_with(text, start) ? text : found;
	}
	return found;
}

// Every oops has a line such as "Oops: 0002 [#1] SMP" or "invalid opcode: 0000 [#1]". Gives the
// text of the last, and in *ret_cause that of a line just before it which says more, or else the
// same.
static const char *find_oops(const char *log, const char **ret_cause)
{
	static const char *const causes[] = { "BUG: unable to handle", "BUG: kernel NULL pointer",
					      "BUG: stack guard",      "BUG: TASK stack guard",
					      "BUG: IRQ stack guard",  "kernel BUG at" };
	const char *oops = NULL, *cause = NULL;
	for (const char *line = log; *line; line = strchr(line, '\n') + 1) {
		const char *text = strchr(line, ']') + 2;
		for (size_t i = 0; i < TD_COUNT(causes); i++)
			if (td_starts_with(text, causes[i]))
				*ret_cause = cause = text;
		const char *count = memmem(text, strcspn(text, "\n"), " [#", 3);
		// The error code, of four digits or more, stands before the count.
		if (count && count - text > 4 && strspn(count - 4, "0123456789abcdef") == 4) {
			oops = text;
			*ret_cause = TD_TAKE(cause) ?: text;
		}
	}
	return oops;
}

// An oops goes on with "CPU: 1 PID: 93 ...".
static int32_t find_cpu(const char *oops)
{
	static const char label[] = "] CPU: ";
	const char *at = oops ? strstr(oops, label) : NULL;
	uint64_t cpu = at ? strtoull(at + strlen(label), NULL, 10) : UINT64_MAX;
	return cpu < TD_DUMP_MAX_CPUS ? (int32_t)cpu : -1;
}

struct td_error *td_dump_read_crash(struct td_dump *dump, struct td_crash *crash)
{
	*crash = (struct td_crash){ .cpu = -1 };
	struct td_dump_reader reader = { dump };
	uint32_t cpu = td_dump_reader_u32(&reader, td_dump_reader_symbol(&reader, "panic_cpu"));
	if (!reader.error && cpu < TD_DUMP_MAX_CPUS)
		crash->cpu = (int32_t)cpu;
	td_dump_warn(dump, td_dump_reader_finish(&reader), "the crashing CPU is unknown");

	TD_AUTO_WRITER struct td_writer out = { 0 };
	(td_dump_symbol(dump, "log_first_idx") ? write_buffer : write_ring)(&reader, &out);
	td_dump_warn(dump, reader.error, "the kernel's log is incomplete");
	TD_TRY(td_dump_take_text(&out, &crash->log));
	// An oops starts kdump without a panic's message, or only kills its task.
	const char *cause = NULL, *oops = find_oops(crash->log, &cause);
	if (crash->cpu < 0)
		crash->cpu = find_cpu(oops);
	const char *panic = find_last(crash->log, "Kernel panic - ") ?: cause;
	if (panic)
		TD_TRY_ALLOC(crash->panic, strndup(panic, strcspn(panic, "\n")));
	return NULL;
}
