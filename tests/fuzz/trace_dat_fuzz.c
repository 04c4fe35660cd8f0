// A trace.dat: whatever is read has pages that can be read, and can be written and read again.
#include "tests/fuzz/fuzz.h"
#include "trace/kernel/dat/dat.h"

#define PAGE_BYTES 1024
#define MAX_WRITTEN_BYTES (16 << 20)

static struct td_error *fill_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	memset(page, (int)(cpu->id + number), PAGE_BYTES);
	return NULL;
}

// A string literal may hold NULs.
#define WRITE_LITERAL(out, literal) td_write(out, literal, sizeof(literal) - 1)

// One CPU, whose one page of zeroes is a zstd frame.
static void write_v7(struct td_writer *out)
{
	WRITE_LITERAL(out, "\x17\x08\x44tracing7\0\0\x08\0\x04\0\0zstd\0\0\x46\0\0\0\0\0\0\0");
	// At 32, the section of events; at 48, its CPU.
	WRITE_LITERAL(out, "\x03\0\x01\0\0\0\0\0\x16\0\0\0\0\0\0\0"
			   "\x01\0\0\0\x0a\0\0\0\0\x04\0\0\x28\xb5\x2f\xfd\0\0\x03\x20\0\0");
	// At 70, the options.
	WRITE_LITERAL(out, "\0\0\0\0\0\0\0\0\x3a\0\0\0\0\0\0\0"
			   "\x03\0\x26\0\0\0\x20\0\0\0\0\0\0\0\0\0\0\x04\0\0\x01\0\0\0"
			   "\0\0\0\0\x30\0\0\0\0\0\0\0\x12\0\0\0\0\0\0\0"
			   "\0\0\x08\0\0\0\0\0\0\0\0\0\0\0");
}

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	if (number == 0) {
		write_v7(out);
		return NULL;
	}
	struct td_flight_cpu cpus[] = { { 0, number, 1, fill_page }, { 2, 0, 1, fill_page } };
	struct td_flight_instance instances[] = {
		{ "", .page_size = PAGE_BYTES, .cpus = { cpus, 2 } },
		{ "second", .clock = "mono", .page_size = PAGE_BYTES, .cpus = { cpus, 1 } },
	};
	struct td_flight_format formats[] = { { "sched", "tick", "name: tick\nID: 9\n" },
					      { "ftrace", "print", "name: print\nID: 5\n" } };
	struct td_flight flight = {
		.is_big_endian = number & 1,
		.long_size = number & 2 ? 4 : 8,
		.release = "6.1.0",
		.header_page = "field: local_t commit; offset:8; size:8;",
		.saved_cmdlines = "1 init\n",
		.formats = { formats, 2 },
		.instances = { instances, number & 4 ? 2 : 1 },
	};
	return td_dat_write(&flight, out);
}

static struct td_error *read_dat(struct td_bytes input, struct td_flight *flight)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(fuzz_file(input, &fd));
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	return td_dat_read(fd, &warnings, flight);
}

static uint64_t count_pages(const struct td_flight *flight)
{
	uint64_t count = 0;
	td_vec_each (instance, &flight->instances)
		td_vec_each (cpu, &instance->cpus)
			count += cpu->page_count;
	return count;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(read_dat(input, &flight));
	td_vec_each (instance, &flight.instances)
		if (count_pages(&flight) * instance->page_size > MAX_WRITTEN_BYTES)
			return NULL;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(fuzz_must(td_dat_write(&flight, &out) ?: td_writer_finish(&out)));
	TD_CLEANUP(td_flight_deinit) struct td_flight again = { 0 };
	TD_TRY(read_dat(fuzz_written(&out), &again));
	FUZZ_CHECK(count_pages(&again) == count_pages(&flight));
	FUZZ_CHECK(again.formats.count == flight.formats.count);
	return NULL;
}
