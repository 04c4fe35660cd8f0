// Perf records in the forms that the collector's own events do not produce.
#include "base/writer.h"
#include "tests/unit/kit/decoded.h"
#include "trace/perf/tasks.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define HEADER(type, misc, words) ((uint64_t)(8 * (words)) << 48 | PAIR(type, misc))

static const struct perf_event_attr bare = { .sample_type = PERF_SAMPLE_TIME };

static struct td_error *parse(const uint64_t *words, size_t size,
			      const struct perf_event_attr *attr, struct td_perf_record *ret)
{
	TD_TRY(td_perf_record_next((struct td_bytes){ (const uint8_t *)words, size },
				   &(size_t){ 0 }, ret));
	return td_perf_record_parse(ret, attr);
}

static void the_sample_id_follows_the_attributes(void **state)
{
	(void)state;
	struct perf_event_attr attr = { .sample_id_all = 1,
					.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID |
						       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER };
	uint64_t aux[] = { HEADER(PERF_RECORD_AUX, 0, 9),
			   64,
			   32,
			   PERF_AUX_FLAG_TRUNCATED,
			   PAIR(5, 6),
			   1000,
			   8,
			   3,
			   99 };
	struct td_perf_record record;
	assert_ok(parse(aux, sizeof(aux), &attr, &record));
	assert_true(record.aux.offset == 64 && record.aux.size == 32);
	assert_int_equal(record.aux.flags, PERF_AUX_FLAG_TRUNCATED);
	assert_true(record.pid == 5 && record.tid == 6 && record.sample.time_ns == 1000);
	assert_true(record.sample.cpu == 3 && record.sample.id == 99);
	assert_ok(parse(aux, sizeof(aux), &bare, &record));
	assert_int_equal(record.sample.time_ns, 0);

	for (uint64_t words = 0; words < TD_COUNT(aux); words++) {
		assert_fails(parse(aux, 8 * words, &attr, &record), TD_INVALID, "cut short");
		uint64_t shorter[TD_COUNT(aux)] = { HEADER(PERF_RECORD_AUX, 0, words) };
		assert_fails(parse(shorter, sizeof(shorter), &attr, &record), TD_INVALID, "bytes");
	}
}

static void mappings_come_in_two_forms(void **state)
{
	(void)state;
	uint64_t old[] = { HEADER(PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, 6),
			   PAIR(5, 6),
			   0x1000,
			   0x2000,
			   0x3000,
			   '/' };
	struct td_perf_record record;
	assert_ok(parse(old, sizeof(old), &bare, &record));
	assert_true(record.mmap.is_kernel && record.mmap.is_code);
	assert_int_equal(record.mmap.file_offset, 0x3000);
	assert_string_equal(record.mmap.path, "/");
	old[5] = UINT64_MAX;
	assert_fails(parse(old, sizeof(old), &bare, &record), TD_INVALID, "too short");

	uint64_t new[] = { HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, 10),
			   PAIR(5, 6),
			   0x1000,
			   0x2000,
			   0,
			   PAIR(3, 0xffcdab01),
			   0,
			   0,
			   3,
			   '/' };
	assert_ok(parse(new, sizeof(new), &bare, &record));
	assert_string_equal(record.mmap.build_id, "01abcd");
	assert_false(record.mmap.is_code);
}

static void map(struct td_perf_tasks *tasks, uint64_t time_ns, const char *path)
{
	struct td_perf_record record = { PERF_RECORD_MMAP2, .sample.time_ns = time_ns, .pid = 5,
					 .tid = 5, .mmap = { 0x1000, 0x1000, 0, path, true } };
	assert_ok(td_perf_tasks_apply(tasks, &record));
}

static void a_mapping_ends_where_another_takes_its_place(void **state)
{
	(void)state;
	TD_CLEANUP(td_perf_tasks_deinit) struct td_perf_tasks tasks = { 0 };
	map(&tasks, 10, "/a");
	map(&tasks, 15, "/a");
	map(&tasks, 20, "/b");
	map(&tasks, 30, "/a");
	map(&tasks, 40, "//anon");
	TD_AUTO_BUNDLE struct td_bundle bundle = { .clock = { .time_mult = 1, .time_shift = 1 } };
	assert_ok(td_perf_tasks_export(&tasks, &bundle));
	const struct td_space *space = &bundle.processes.items[0].space;
	assert_int_equal(space->mappings.count, 3);
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(space->mappings.items[i].module, i % 2);
		assert_int_equal(space->mappings.items[i].from_tsc, 20 * (i + 1));
		assert_int_equal(space->mappings.items[i].until_tsc, 20 * (i + 2));
	}
	assert_non_null(find_warning(&bundle, "anonymous-code"));
}

static void only_mappings_that_are_live_cost_time(void **state)
{
	(void)state;
	TD_CLEANUP(td_perf_tasks_deinit)
	struct td_perf_tasks tasks = { .comparisons = TD_PERF_MAX_COMPARISONS };
	for (uint64_t i = 0; i < 100000; i++)
		map(&tasks, i, i % 2 ? "/a" : "/b");
	assert_int_equal(tasks.mapping_count, 100000);

	struct td_perf_record record = { PERF_RECORD_MMAP2, .pid = 6, .tid = 6,
					 .mmap = { 0x1000, 0x1000, 0, "/a", true } };
	for (size_t i = 0; i <= TD_PERF_USUAL_MAPPINGS; i++, record.mmap.address += 0x1000)
		assert_ok(td_perf_tasks_apply(&tasks, &record));
	assert_fails(td_perf_tasks_apply(&tasks, &record), TD_TOO_LARGE, "process 6 has too many");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sample_id_follows_the_attributes),
		cmocka_unit_test(mappings_come_in_two_forms),
		cmocka_unit_test(a_mapping_ends_where_another_takes_its_place),
		cmocka_unit_test(only_mappings_that_are_live_cost_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
