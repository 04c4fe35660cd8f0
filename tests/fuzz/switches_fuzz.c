// A CPU's context-switch records: the schedule that they give, and their compaction.
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"
#include "tests/unit/kit/switch_records.h"
#include "trace/bundle/compact.h"
#include "trace/pt/schedule.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	for (int i = 0; i < 12; i++) {
		char kind = "++--LM"[random_below(&number, 6)];
		write_switch_records(out, (char[]){ kind, "123"[random_below(&number, 3)], 0 });
	}
	return NULL;
}

static struct td_error *read_schedule(struct td_bytes records)
{
	const struct td_clock clock = { .time_mult = 715827882, .time_shift = 31, .time_zero = 99 };
	TD_CLEANUP(td_schedule_deinit) struct td_schedule schedule = { 0 };
	TD_TRY(td_schedule_read(records, &clock, &schedule));
	uint64_t previous = 0;
	td_vec_each (turn, &schedule.turns) {
		FUZZ_CHECK(turn->from_tsc >= previous);
		FUZZ_CHECK(td_schedule_at(&schedule, turn->from_tsc)->from_tsc == turn->from_tsc);
		previous = turn->from_tsc;
	}
	FUZZ_CHECK(td_schedule_at(&schedule, 0)->from_tsc == 0);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_TRY(read_schedule(input));
	struct td_process process = { .pid = 1, .threads = { &(struct td_thread){ 101 }, 1 } };
	TD_CLEANUP(td_compactor_deinit) struct td_compactor compactor = { 0 };
	TD_TRY(td_compactor_init(&compactor, &(struct td_bundle){ .processes = { &process, 1 } }));
	TD_AUTO_WRITER struct td_writer kept = { 0 };
	size_t size;
	TD_TRY(fuzz_must(td_compactor_filter(&compactor, input, &kept, &size)));
	TD_TRY(td_writer_finish(&kept));
	FUZZ_CHECK(size == kept.size && size <= input.size);
	return fuzz_must(read_schedule(fuzz_written(&kept)));
}
