// perf.data: whatever is imported has packets, losses in order, and switches that read back.
#include <sys/stat.h>
#include <zstd.h>

#include "tests/fuzz/unpacking.h"
#include "trace/bundle/switches.h"
#include "trace/perf/data_file.h"
#include "trace/perf/import.h"

#define PMU 8
#define TASK ((uint64_t)7 << 32 | 7)
#define PSB 0x8202820282028202, 0x8202820282028202
#define SAMPLE_ID TASK, 1000, 1 // the task, the time and the CPU
#define PATH 0x61702f

#define WRITE(out, ...) \
	td_write(out, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define WRITE_RECORD(out, type, misc, ...)                                                       \
	WRITE(out,                                                                               \
	      (type) | (uint64_t)(misc) << 32 | (8 + sizeof((uint64_t[]){ __VA_ARGS__ })) << 48, \
	      __VA_ARGS__)

enum variant { IS_PIPE = 1, IS_PER_CPU = 2, IS_SNAPSHOT = 4, IS_COMPRESSED = 8 };

static void write_side_band(struct td_writer *out)
{
	WRITE_RECORD(out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, TASK, 'a', SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_MMAP, 0, TASK, 0x4000, 0x1000, 0, PATH, SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 0, -0x4000ULL, 0x1000, 0, PATH,
		     SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_FORK, 0, TASK + 1, TASK + 1, 1000, SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_SWITCH, 0, SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, 0, SAMPLE_ID);
	WRITE_RECORD(out, PERF_RECORD_AUX, 0, 0, 20, PERF_AUX_FLAG_TRUNCATED, SAMPLE_ID);
	WRITE_RECORD(out, TD_PERF_BUILD_ID, 0, -1ULL, -1ULL, -1ULL, (uint64_t)PATH << 32);
}

static void write_records(struct td_writer *out, uint64_t variant)
{
	WRITE_RECORD(out, TD_PERF_AUXTRACE_INFO, 0, 1, PMU, 1, 3, 0, 1, 0x400, 0, 2,
		     variant & IS_SNAPSHOT, variant & IS_PER_CPU, 0x200, 0x3c000, 100, 2);
	TD_AUTO_WRITER struct td_writer plain = { 0 };
	write_side_band(variant & IS_COMPRESSED ? &plain : out);
	if (plain.size) {
		uint8_t packed[1024];
		size_t size = ZSTD_compress(packed, sizeof(packed), plain.data, plain.size, 1);
		WRITE(out, TD_PERF_COMPRESSED | (8 + size) << 48);
		td_write(out, packed, size);
	}
	for (uint64_t i = 0; i < 2; i++) {
		WRITE_RECORD(out, TD_PERF_AUXTRACE, 0, 24, 22 * i, 1, TASK, 1);
		WRITE(out, PSB, 0x2302);
	}
	WRITE(out, TD_PERF_FINISHED_ROUND | 8ULL << 48);
}

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	const struct perf_event_attr event = { PMU, sizeof(event), 0x400, .sample_id_all = true,
					       .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
							      PERF_SAMPLE_CPU };
	TD_AUTO_WRITER struct td_writer data = { 0 };
	write_records(&data, number);
	td_write_text(out, "PERFILE2");
	uint64_t entry = sizeof(event) + 16, data_at = 104 + entry;
	if (number & IS_PIPE)
		WRITE(out, 16, TD_PERF_ATTR | (8 + sizeof(event)) << 48);
	else
		WRITE(out, 104, entry, 104, entry, data_at, data.size, 0, 0,
		      1 << TD_PERF_FEATURE_CPUID, 0, 0, 0);
	td_write(out, &event, sizeof(event));
	if (!(number & IS_PIPE))
		WRITE(out, 0, 8);
	td_write(out, data.data, data.size);
	if (!(number & IS_PIPE))
		WRITE(out, data_at + data.size + 16, 8, 4 | (uint64_t)0x362c << 32);
	return td_writer_finish(&data);
}

static struct td_error *check_stream(int spool_fd, const struct td_stream *stream, size_t most)
{
	struct stat st;
	if (!stream->file)
		return NULL;
	FUZZ_CHECK(fstatat(spool_fd, stream->file, &st, 0) == 0 && (size_t)st.st_size < most);
	td_vec_each (loss, &stream->losses) {
		FUZZ_CHECK(loss->offset <= (uint64_t)st.st_size);
		FUZZ_CHECK(loss == stream->losses.items || loss[-1].offset < loss->offset);
	}
	return NULL;
}

static struct td_error *check_switches(int spool_fd, const struct td_cpu *cpu)
{
	const struct td_files files = td_files_in_folder(&spool_fd);
	TD_CLEANUP(td_file_unmap) struct td_bytes records = { 0 };
	TD_TRY(td_files_map(&files, cpu->switches_file, &records));
	struct td_switch record = { 0 };
	for (size_t offset = 0; record.kind != TD_SWITCH_END;)
		TD_TRY(td_switch_next(records, &offset, &record));
	return NULL;
}

static struct td_error *import_into(int spool_fd, struct td_bytes input)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(fuzz_file(input, &fd));
	TD_CLEANUP(td_spool_deinit)
	struct td_spool spool = td_spool_init(spool_fd, (struct td_spool_limits){ 1 << 20, 64 });
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_perf_import(fd, &spool, &bundle));
	bool has_packets = bundle.cpus.count;
	td_vec_each (cpu, &bundle.cpus) {
		TD_TRY(check_stream(spool_fd, &cpu->stream, input.size));
		TD_TRY(fuzz_must(check_switches(spool_fd, cpu)));
	}
	td_vec_each (process, &bundle.processes) {
		td_vec_each (thread, &process->threads) {
			TD_TRY(check_stream(spool_fd, &thread->stream, input.size));
			has_packets |= thread->stream.file != NULL;
		}
	}
	FUZZ_CHECK(has_packets);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	return fuzz_with_spool(import_into, input);
}
