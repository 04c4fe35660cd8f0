#include "tests/unit/kit/check.h"

#include "tests/unit/kit/switch_records.h"
#include "trace/bundle/compact.h"
#include "trace/bundle/switches.h"

static struct td_bytes bytes_of(const struct td_writer *writer)
{
	return (struct td_bytes){ (const uint8_t *)writer->data, writer->size };
}

static void reads_each_kind_of_record(void **state)
{
	(void)state;
	TD_AUTO_WRITER struct td_writer file = { 0 };
	write_switch_records(&file, "+7-7L0M0");
	size_t offset = 0;
	for (enum td_switch_kind kind = TD_SWITCH_IN; kind <= TD_SWITCH_END; kind++) {
		struct td_switch record;
		assert_ok(td_switch_next(bytes_of(&file), &offset, &record));
		assert_int_equal(record.kind, kind);
		if (kind <= TD_SWITCH_OUT)
			assert_true(record.pid == 7 && record.tid == 107 && record.time_ns == 5000);
	}
}

static void refuses_malformed_records(void **state)
{
	(void)state;
	static const struct {
		size_t at; // the byte to change
		char value;
		size_t size;
		const char *message;
	} cases[] = {
		{ 6, 32, 4, "cut short" },
		{ 6, 32, 31, "cut short" },
		{ 6, 0, 32, "a size of 0" },
		{ 0, 119, 32, "unknown type 119" },
		{ 6, 16, 32, "no thread id and time" },
	};
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_WRITER struct td_writer file = { 0 };
		write_switch_records(&file, "+1");
		file.data[cases[i].at] = cases[i].value;
		file.size = cases[i].size;
		size_t offset = 0;
		struct td_switch record;
		assert_fails(td_switch_next(bytes_of(&file), &offset, &record), TD_INVALID,
			     cases[i].message);
	}
}

static void compacting_keeps_what_bounds_a_listed_task(void **state)
{
	(void)state;
	// Process 1 is listed, and so is the thread of process 2.
	static const char *const cases[][2] = {
		{ "+8-8+1-1M0+9-9", "+1-1" }, { "+8-8", "" },		{ "+2-2+9L0-9", "+2-2L0" },
		{ "+1M0+8-8+9", "+1+8" },     { "+8-8+9M0-1", "+9-1" },
	};
	struct td_thread thread = { .tid = 102 };
	struct td_process process = { .pid = 1, .threads = { &thread, 1 } };
	TD_CLEANUP(td_compactor_deinit) struct td_compactor compactor = { 0 };
	assert_ok(
		td_compactor_init(&compactor, &(struct td_bundle){ .processes = { &process, 1 } }));
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_AUTO_WRITER struct td_writer file = { 0 }, wanted = { 0 }, kept = { 0 };
		write_switch_records(&file, cases[i][0]);
		write_switch_records(&wanted, cases[i][1]);
		size_t size;
		assert_ok(td_compactor_filter(&compactor, bytes_of(&file), &kept, &size));
		assert_int_equal(size, wanted.size);
		assert_int_equal(kept.size, wanted.size);
		assert_memory_equal(kept.data, wanted.data, size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_each_kind_of_record),
		cmocka_unit_test(refuses_malformed_records),
		cmocka_unit_test(compacting_keeps_what_bounds_a_listed_task),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
