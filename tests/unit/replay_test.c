// The cursor and searches, on random programs.

#include "base/search.h"
#include "tests/sim/chance.h"
#include "tests/sim/recording.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/indexed.h"
#include "trace/replay/places.h"
#include "trace/replay/search/find.h"

#define SEEDS 12
#define TARGETS 6

struct run {
	struct recording recording;
	struct td_trace *trace;
	struct td_replay_thread thread;
	TD_VEC(struct td_cursor_item) items; // as a walk forwards gives them
	TD_VEC(struct td_mark) marks;	     // of those that have one, in order
	TD_VEC(uint64_t) times;		     // after each item
};

static void run_deinit(struct run *run)
{
	td_vec_free(&run->items);
	td_vec_free(&run->marks);
	td_vec_free(&run->times);
	td_trace_closep(&run->trace);
	recording_deinit(&run->recording);
}

static void open_run(struct run *run, uint64_t seed)
{
	assert_ok(recording_init(&run->recording, seed, 40000));
	run->trace = open_indexed(&run->recording.bundle, &run->recording.files);
	assert_ok(td_trace_main_thread(run->trace, &run->thread));
	assert_true(run->thread.instructions > 1000);
}

// Leaves the cursor at the end.
static void walk_forwards(struct run *run, struct td_cursor *cursor)
{
	assert_ok(td_cursor_seek(cursor, 0));
	for (;;) {
		struct td_cursor_item item;
		assert_ok(td_cursor_next(cursor, &item));
		if (td_cursor_item_is_end(&item))
			return;
		assert_ok(td_vec_push(&run->items, item));
		assert_ok(td_vec_push(&run->times, td_cursor_tsc(cursor)));
		if (item.mark)
			assert_ok(td_vec_push(&run->marks, *item.mark));
	}
}

static void going_back_undoes_going_forwards(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		TD_CLEANUP(run_deinit) struct run run = { 0 };
		open_run(&run, seed);
		TD_AUTO_CURSOR struct td_cursor cursor = { &run.thread, TD_DECODE_TICKS };
		walk_forwards(&run, &cursor);
		assert_true(cursor.piece.number > 0 && run.marks.count > 0);
		struct td_cursor_item item;
		for (size_t i = run.items.count; i--;) {
			const struct td_cursor_item *wanted = &run.items.items[i];
			uint64_t piece = cursor.cached ? cursor.piece.number : UINT64_MAX;
			uint64_t tsc = cursor.cached ? td_cursor_tsc(&cursor) : 0;
			assert_ok(td_cursor_previous(&cursor, &item));
			assert_int_equal(item.index, wanted->index);
			assert_int_equal(item.block, wanted->block);
			if (piece == cursor.piece.number)
				assert_int_equal(tsc, run.times.items[i]);
			if (wanted->mark)
				assert_int_equal(item.mark->address,
						 run.marks.items[--run.marks.count].address);
		}
		assert_ok(td_cursor_previous(&cursor, &item));
		assert_true(td_cursor_item_is_end(&item));
		assert_ok(td_cursor_next(&cursor, &item));
		assert_int_equal(item.block, run.items.items[0].block);
	}
}

static void a_cursor_reaches_any_instruction_from_any_other(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		TD_CLEANUP(run_deinit) struct run run = { 0 };
		open_run(&run, seed);
		TD_AUTO_CURSOR struct td_cursor cursor = { &run.thread };
		TD_AUTO_CURSOR struct td_cursor fresh = { &run.thread };
		for (uint64_t i = 0; i < 200; i++) {
			uint64_t index =
				(i * i * i + run.thread.instructions - 1) % run.thread.instructions;
			struct td_cursor_item item, wanted;
			assert_ok(td_cursor_reach(&cursor, index, &item));
			assert_ok(td_cursor_block_at(&fresh, index, &wanted));
			assert_int_equal(item.index, wanted.index);
			assert_int_equal(item.block, wanted.block);
			if (i % 3 == 0) {
				assert_ok(td_cursor_seek_past(&cursor, index));
				assert_int_equal(cursor.index, fresh.index);
			}
		}
	}
}

static void a_cursor_that_stops_early_reads_the_same(void **state)
{
	(void)state;
	unsigned partial = 0;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		TD_CLEANUP(run_deinit) struct run run = { 0 };
		open_run(&run, seed);
		TD_AUTO_CURSOR struct td_cursor whole = { &run.thread, TD_DECODE_TICKS };
		walk_forwards(&run, &whole);
		td_cursor_deinit(&whole);
		for (uint64_t round = 0, chance = seed; round < 20; round++) {
			for (size_t i = 0; i < TD_CACHED_FLOWS; i++)
				run.thread.trace->flows.cached[i].last_use = 0;
			uint64_t start = random_below(&chance, run.thread.instructions);
			uint64_t end = start + 1 + random_below(&chance, 300);
			end = TD_MIN(end, run.thread.instructions);
			TD_AUTO_CURSOR struct td_cursor cursor = { &run.thread, TD_DECODE_TICKS,
								   .reads_to = end };
			assert_ok(td_cursor_seek(&cursor, start));
			size_t at = td_count_leading(i, run.items.count,
						     run.items.items[i].index < cursor.index);
			while (cursor.index < start && !run.items.items[at].block)
				at++;
			for (; cursor.index < end; at++) {
				struct td_cursor_item item;
				assert_ok(td_cursor_next(&cursor, &item));
				assert_int_equal(item.index, run.items.items[at].index);
				assert_int_equal(item.block, run.items.items[at].block);
				assert_int_equal(td_cursor_tsc(&cursor), run.times.items[at]);
			}
			partial += cursor.cached->flow.is_partial;
		}
	}
	assert_true(partial > SEEDS);
}

// A TD_VEC.
struct hits {
	struct td_hit *items;
	size_t count, capacity;
};

static int compare_hits(const void *a, const void *b)
{
	const struct td_hit *x = a, *y = b;
	return TD_COMPARE(x->index, y->index) ?: TD_COMPARE(x->target, y->target);
}

// Appends the matches of all pages.
static void find_all(const struct run *run, struct td_find wanted, struct hits *hits)
{
	TD_CLEANUP(td_find_deinit) struct td_find find = wanted;
	uint64_t from = find.direction == TD_BACKWARD ? run->thread.instructions : 0;
	for (; from != TD_OUTSIDE; from = find.next) {
		assert_ok(td_find_from(&run->thread, from, &find));
		td_vec_each (hit, &find.matches)
			assert_ok(td_vec_push(hits, *hit));
	}
}

// An instruction, or the function, of the block at `index`.
static void choose_target(struct run *run, uint64_t index, bool is_function,
			  struct td_target *target)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { &run->thread };
	struct td_cursor_item item;
	assert_ok(td_cursor_reach(&cursor, index, &item));
	const struct td_block *block = td_trace_block(run->trace, item.block);
	const struct td_region *region = td_trace_region(run->trace, block);
	struct td_place place;
	assert_ok(td_place_find(run->trace, region->module, block->address - region->bias, &place));
	struct td_target_name name = { .function = is_function ? place.function : NULL,
				       .address = block->address };
	assert_ok(td_target_resolve(target, run->trace, &name));
}

static void a_set_finds_what_its_targets_find(void **state)
{
	(void)state;
	size_t functions = 0;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		TD_CLEANUP(run_deinit) struct run run = { 0 };
		open_run(&run, seed);
		struct td_target targets[TARGETS] = { 0 };
		TD_AUTO_VEC struct hits wanted = { 0 };
		for (size_t i = 0; i < TARGETS; i++) {
			// The last two are the first two again, so that instructions have several
			// hits.
			choose_target(&run, run.thread.instructions / 5 * (i % 4 + 1), i % 2,
				      &targets[i]);
			functions += targets[i].kind == TD_TARGET_FUNCTION;
			size_t first = wanted.count;
			find_all(&run,
				 (struct td_find){ .targets = &targets[i],
						   .target_count = 1,
						   .direction = TD_FORWARD,
						   .limit = UINT64_MAX },
				 &wanted);
			while (first < wanted.count)
				wanted.items[first++].target = i;
		}
		assert_true(wanted.count > 0);
		td_vec_sort(&wanted, compare_hits);
		for (enum td_direction direction = TD_FORWARD; direction <= TD_BACKWARD;
		     direction++) {
			TD_AUTO_VEC struct hits found = { 0 };
			find_all(&run,
				 (struct td_find){ .targets = targets,
						   .target_count = TARGETS,
						   .direction = direction,
						   .limit = wanted.count / 7 + 1 },
				 &found);
			assert_int_equal(found.count, wanted.count);
			for (size_t i = 0; i < found.count; i++) {
				size_t j = direction == TD_FORWARD ? i : found.count - 1 - i;
				assert_int_equal(compare_hits(&found.items[i], &wanted.items[j]),
						 0);
			}
		}
		for (size_t i = 0; i < TARGETS; i++)
			td_target_deinit(&targets[i]);
	}
	assert_true(functions > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(going_back_undoes_going_forwards),
		cmocka_unit_test(a_cursor_reaches_any_instruction_from_any_other),
		cmocka_unit_test(a_cursor_that_stops_early_reads_the_same),
		cmocka_unit_test(a_set_finds_what_its_targets_find),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
