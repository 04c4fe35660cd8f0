// A diff that hops and passes detours must say what one that walks does, on pairs of runs of random
// programs.
#include <sys/mman.h>

#include "tests/sim/encoder.h"
#include "tests/sim/program.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/indexed.h"
#include "trace/bundle/description.h"
#include "trace/compare/diff.h"
#include "trace/pt/decoder.h"

#define DETOUR_PADS 12 // for each block, so that a detour fills a few zones
#define MAX_DEPTH 300
#define MODULES 2 // the first is compared, and the second is left out

// Each call has its own seed, so that two runs meet again after they have parted.
struct call {
	uint64_t resume, seed;
};

struct manner {
	size_t blocks;
	size_t detour_blocks; // more, which the first call within the left-out code takes
	uint64_t ways; // if set, a loop goes round in one of so many, and so phrases come about
};

struct run {
	int fds[MODULES + 1]; // the last has the packets
	struct td_files files;
	uint64_t biases[MODULES];
	struct td_trace *trace;
	struct td_replay_thread thread;

	struct encoder encoder;
	uint64_t own_seed; // for what the other run does not share
	uint64_t calm;	   // one block in so many goes its own way
	struct call calls[MAX_DEPTH];
	size_t depth;
	struct manner manner;
	uint64_t way_seed;
	bool has_called;
	size_t detour_depth; // returns lead no lower, while it lasts
};

static void run_deinit(struct run *run)
{
	td_trace_closep(&run->trace);
	td_writer_deinit(&run->encoder.out);
	for (size_t i = 0; i < TD_COUNT(run->fds); i++)
		close(run->fds[i]);
}

static struct td_error *open_file(void *context, const char *key, int *ret_fd)
{
	*ret_fd = fcntl(((struct run *)context)->fds[*key - '0'], F_DUPFD_CLOEXEC, 0);
	return NULL;
}

static uint64_t any_entry(const struct run *run, uint64_t *seed)
{
	uint64_t bias = run->biases[one_in(seed, 3) || run->detour_depth];
	return bias + slot_address(random_below(seed, PROGRAM_FUNCTIONS), 0);
}

// The outermost function stays in the first of its loops that makes a call.
static uint64_t go_round(struct run *run, const struct td_block *block)
{
	if (block->target > block->address || !run->has_called)
		return td_block_end(block);
	run->has_called = false;
	run->calls[0].seed = random_below(&run->way_seed, run->manner.ways);
	return block->target;
}

static uint64_t choose_next(struct run *run, const struct td_block *block)
{
	uint64_t *shared = &run->calls[run->depth].seed;
	uint64_t seed = random_below(shared, UINT64_MAX);
	if (one_in(&run->own_seed, run->calm))
		seed = random_below(&run->own_seed, UINT64_MAX);
	if (td_exit_is_call(block->exit) && run->depth + 1 < MAX_DEPTH)
		run->calls[++run->depth] = (struct call){ td_block_end(block), seed * 3 + 1 };
	run->has_called |= run->depth;
	if (run->manner.ways && !run->depth && block->exit == TD_EXIT_CONDITIONAL)
		return go_round(run, block);
	if (run->detour_depth && !--run->manner.detour_blocks)
		run->detour_depth = 0;
	else if (run->manner.detour_blocks && !run->detour_depth && block->exit == TD_EXIT_CALL &&
		 block->address >= run->biases[1] + PROGRAM_ADDRESS &&
		 block->target % (FUNCTION_SLOTS * SLOT_BYTES) == 0)
		run->detour_depth = run->depth;
	switch (block->exit) {
	case TD_EXIT_CONDITIONAL:
		return one_in(&seed, 3) ? block->target : td_block_end(block);
	case TD_EXIT_RETURN:
	case TD_EXIT_FAR_RETURN:
		if (run->detour_depth &&
		    block->exit == TD_EXIT_FAR_RETURN) // it would lose the stack
			return td_block_end(block);
		if (run->depth == run->detour_depth)
			return any_entry(run, &seed);
		if (run->depth > run->detour_depth + 1 && !run->manner.ways &&
		    one_in(&seed, 200)) // as a longjmp would
			run->depth--;
		return run->calls[run->depth--].resume;
	case TD_EXIT_INDIRECT_CALL: // a deep one reaches only a return
		return any_entry(run, &seed) +
		       (run->depth > 6 ? (FUNCTION_SLOTS - 1) * SLOT_BYTES : 0);
	case TD_EXIT_INDIRECT_JUMP:
		return one_in(&seed, 4) ? any_entry(run, &seed) : td_block_end(block);
	default:
		return block->target;
	}
}

static void write_packets(struct run *run, const struct td_bundle *bundle)
{
	TD_CLEANUP(td_source_deinit) struct td_source source = { 0 };
	struct td_decoder *decoder = NULL;
	assert_ok(td_source_init(&source, bundle, &run->files));
	assert_ok(td_decoder_new(&source, &decoder));
	decoder->image = td_codemap_image(&source.code, 0, 0);
	struct encoder *encoder = &run->encoder;
	uint64_t address = run->biases[0] + PROGRAM_ADDRESS;
	encode_enable(encoder, address, 64);
	for (size_t i = 0; i < run->manner.blocks; i += !run->detour_depth) {
		uint32_t number = TD_NO_BLOCK;
		assert_ok(td_decoder_block(decoder, address, 64, &number));
		assert_int_not_equal(number, TD_NO_BLOCK);
		const struct td_block *block = &source.blocks.items[number];
		bool is_inside = block->count > 1 && one_in(&run->own_seed, 2);
		uint64_t place = address + (is_inside ? block->lengths[0] : 0);
		encode_sync_point(encoder, place);
		if (one_in(&run->own_seed, TD_MIN(run->calm, run->manner.blocks / 12))) {
			encode_suspend(encoder, place);
			encode_enable(encoder, place, 64);
		}
		td_write(&encoder->out, (char[DETOUR_PADS]){ 0 },
			 run->detour_depth ? DETOUR_PADS : 0);
		address = choose_next(run, block);
		if (block->exit == TD_EXIT_FAR_CALL) {
			encode_disable(encoder, 0);
			encode_enable(encoder, address, 64);
		} else {
			encode_exit(encoder, block, address, 64);
		}
	}
	encode_suspend(encoder, address);
	td_decoder_free(decoder);
	assert_ok(td_write_all(run->fds[MODULES], encoder->out.data, encoder->out.size));
}

static void open_index(struct run *run, const struct td_bundle *bundle)
{
	run->trace = open_indexed(bundle, &run->files);
	assert_ok(td_trace_main_thread(run->trace, &run->thread));
}

// Runs with one `seed` have the same code, but other addresses, times, PSBs and styles of packets.
static void open_run(struct run *run, uint64_t seed, uint64_t own_seed, uint64_t calm)
{
	run->files = (struct td_files){ open_file, run };
	for (size_t i = 0; i < TD_COUNT(run->fds); i++)
		run->fds[i] = memfd_create("run", MFD_CLOEXEC);
	for (size_t i = 0; i < MODULES; i++) {
		assert_ok(write_program(random_below(&seed, UINT64_MAX), run->manner.ways,
					PROGRAM_FUNCTIONS, run->fds[i]));
		run->biases[i] = (i * 256 + random_below(&own_seed, 256)) << 16;
	}
	char text[512];
	int size = snprintf(
		text, sizeof(text),
		"{\"type\": \"intel-pt\", \"cpuInfo\": {\"vendor\": \"GenuineIntel\", \"family\": 6,"
		" \"model\": 143, \"stepping\": 1}, \"processes\": [{\"pid\": 1, \"threads\":"
		" [{\"tid\": 1, \"iptTrace\": \"2\"}], \"modules\": ["
		"{\"systemPath\": \"/a\", \"file\": \"0\", \"loadAddress\": %u},"
		"{\"systemPath\": \"/b\", \"file\": \"1\", \"loadAddress\": %u}]}]}",
		(unsigned)run->biases[0] + PROGRAM_ADDRESS,
		(unsigned)run->biases[1] + PROGRAM_ADDRESS);
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	assert_ok(td_description_read_stored((struct td_bytes){ (uint8_t *)text, (size_t)size },
					     &bundle));
	struct style style = { .has_long_tnt = one_in(&own_seed, 2),
			       .compresses_returns = one_in(&own_seed, 2),
			       .psb_period = run->manner.ways ?
						     2048 :
						     128U << random_below(&own_seed, 6) };
	run->encoder = (struct encoder){ style, own_seed, 1 + random_below(&own_seed, 1 << 30) };
	run->own_seed = own_seed;
	run->calm = run->manner.ways ? calm * 16 : calm;
	run->calls[0].seed = seed;
	write_packets(run, &bundle);
	open_index(run, &bundle);
}

static void assert_same_spot(struct td_spot a, struct td_spot b)
{
	assert_int_equal(a.thread, b.thread);
	assert_int_equal(a.index, b.index);
}

struct totals {
	uint64_t instructions, hopped, passed, divergences, nests;
};

static void compare_both_ways(struct td_diff_pair *pair, struct td_comparison wanted,
			      struct totals *totals)
{
	TD_CLEANUP(td_comparison_deinit) struct td_comparison hopped = wanted;
	TD_CLEANUP(td_comparison_deinit) struct td_comparison walked = wanted;
	walked.walks_all = true;
	assert_ok(td_diff_compare(pair, &hopped));
	assert_ok(td_diff_compare(pair, &walked));
	assert_int_equal(walked.hopped + walked.passed, 0);
	assert_int_equal(hopped.divergences.count, walked.divergences.count);
	for (size_t i = 0; i < walked.divergences.count; i++) {
		const struct td_divergence *a = &hopped.divergences.items[i];
		const struct td_divergence *b = &walked.divergences.items[i];
		assert_same_spot(a->here, b->here);
		assert_same_spot(a->there, b->there);
		assert_int_equal(a->count, b->count);
		assert_int_equal(a->doubt, b->doubt);
	}
	assert_int_equal(hopped.unpaired_calls, walked.unpaired_calls);
	assert_int_equal(hopped.instructions, walked.instructions);
	assert_int_equal(hopped.stop, walked.stop);
	assert_int_equal(hopped.is_certain, walked.is_certain);
	assert_same_spot(hopped.stop_here, walked.stop_here);
	assert_same_spot(hopped.stop_there, walked.stop_there);
	totals->instructions += hopped.instructions;
	totals->hopped += hopped.hopped;
	totals->passed += hopped.passed;
	totals->nests += pair->spans[0].nests.count;
	totals->divergences += hopped.divergences.count;
}

static struct totals compare_runs(uint64_t rounds, struct manner manner)
{
	struct totals totals = { 0 };
	for (uint64_t seed = 1; seed <= rounds; seed++) {
		TD_CLEANUP(run_deinit) struct run here = { .manner = manner };
		TD_CLEANUP(run_deinit) struct run there = { .manner = manner };
		open_run(&here, seed, 2 * seed, UINT32_MAX);
		open_run(&there, seed, 2 * seed + 1, 50ULL << 2 * (seed % 5));
		TD_CLEANUP(td_diff_scope_deinit) struct td_diff_scope scope = { 0 };
		assert_ok(td_vec_push(&scope.modules, "a"));
		if (seed % 4 == 0 && !manner.detour_blocks)
			assert_ok(td_vec_push(&scope.modules, "b"));
		TD_CLEANUP(td_diff_deinit) struct td_diff diff = { 0 };
		assert_ok(td_diff_init(&diff, here.trace, &there.trace, 1, &scope));
		struct td_comparison whole = {
			{ here.thread }, { there.thread }, TD_START_SAME, 1000
		};
		compare_both_ways(diff.pairs.items, whole, &totals);
		// Parts, as those of two tests are, and with starts that have to be found.
		struct td_comparison part = whole;
		part.here.start = part.there.start = seed % 50 * 20;
		part.here.end = here.thread.instructions / 2;
		part.start = seed % 2 ? TD_START_SAME : TD_START_FIND;
		part.limit = 1 + seed % 7;
		compare_both_ways(diff.pairs.items, part, &totals);
	}
	print_message(
		"%ju divergences, %ju nests; of %ju instructions, hopped over %ju and passed %ju\n",
		(uintmax_t)totals.divergences, (uintmax_t)totals.nests,
		(uintmax_t)totals.instructions, (uintmax_t)totals.hopped, (uintmax_t)totals.passed);
	return totals;
}

static uint64_t rounds(void)
{
	const char *wanted = getenv("HOPS_ROUNDS");
	return wanted ? strtoull(wanted, NULL, 10) : 60;
}

static void hopping_finds_what_walking_finds(void **state)
{
	(void)state;
	struct totals totals = compare_runs(rounds(), (struct manner){ 6000 });
	assert_true(totals.divergences > 0 && totals.hopped > totals.instructions / 3);
}

static void hopping_over_phrases_finds_what_walking_finds(void **state)
{
	(void)state;
	struct totals totals = compare_runs(rounds() / 4, (struct manner){ 60000, .ways = 2 });
	assert_true(totals.divergences > 0 && totals.hopped > totals.instructions / 3);
	assert_true(totals.nests > 0);
}

static void passing_detours_finds_what_walking_finds(void **state)
{
	(void)state;
	struct totals totals = compare_runs(rounds() / 8, (struct manner){ 6000, 120000 });
	assert_true(totals.divergences > 0 && totals.passed > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hopping_finds_what_walking_finds),
		cmocka_unit_test(hopping_over_phrases_finds_what_walking_finds),
		cmocka_unit_test(passing_detours_finds_what_walking_finds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
