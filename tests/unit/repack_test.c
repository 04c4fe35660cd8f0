// Dense packets must say to libipt what the loose ones did.
#include "collector/translator/repack.h"

#include "tests/unit/kit/check.h"
#include "tests/unit/kit/loose_packets.h"

static struct td_repack_memo memo;

// Exact allocations let the sanitizers see a step past either end.
static enum td_repack_stop repack(struct td_bytes loose, struct td_writer *out)
{
	TD_AUTO_FREE uint8_t *copy = malloc(loose.size),
			     *room = malloc(loose.size + TD_REPACK_SLACK_BYTES);
	memcpy(copy, loose.data, loose.size);
	struct td_packet_writer dense = TD_REPACK_WRITER;
	dense.data = room;
	enum td_repack_stop stop = TD_REPACK_AT_PSB;
	for (const uint8_t *in = copy; stop == TD_REPACK_AT_PSB;)
		stop = td_repack(&memo, &dense, &in, copy + loose.size);
	td_flush_branches(&dense);
	assert_true(dense.head <= loose.size);
	td_write(out, room, dense.head);
	return stop;
}

static void random_packets_keep_their_meaning(void **state)
{
	(void)state;
	for (uint64_t round = 1, seed = 1; round <= 2000; round++) {
		TD_AUTO_WRITER struct td_writer loose = { 0 }, dense = { 0 }, before = { 0 },
						after = { 0 };
		for (uint64_t chunks = 1 + random_below(&seed, 4); chunks--;)
			write_loose_chunk(&seed, random_below(&seed, round % 2 ? 60 : 600), &loose);
		assert_int_equal(repack(written_bytes(&loose), &dense), TD_REPACK_AT_END);
		describe_packets(written_bytes(&loose), &before);
		describe_packets(written_bytes(&dense), &after);
		assert_string_equal(after.data, before.data);
	}
}

#define PSB "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"
#define BYTES(text) ((struct td_bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

// With more input after them, they take the fast path.
static void branches_fill_their_packets_and_addresses_shrink(void **state)
{
	(void)state;
	struct td_bytes loose = BYTES(PSB "\x6d\1\2\3\4\5\6"
					  "\6\4\x0e\x0c\6"
					  "\x6d\7\7\3\4\5\6"
					  "\x6d\7\7\7\4\5\6"
					  "\6\xff" PSB PSB);
	struct td_bytes wanted = BYTES(PSB "\x6d\1\2\3\4\5\6"
					   "\xdc\6"
					   "\x2d\7\7"
					   "\x4d\7\7\7\4"
					   "\6");
	for (size_t cut = 0; cut <= 32; cut += 32) {
		TD_AUTO_WRITER struct td_writer dense = { 0 };
		assert_int_equal(repack((struct td_bytes){ loose.data, loose.size - cut }, &dense),
				 TD_REPACK_AT_UNWRITTEN);
		assert_int_equal(dense.size, wanted.size);
		assert_memory_equal(dense.data, wanted.data, wanted.size);
	}
}

static void damaged_input_gives_valid_packets_up_to_the_damage(void **state)
{
	(void)state;
	unsigned refused = 0;
	for (uint64_t round = 0, seed = 2; round < 3000; round++) {
		TD_AUTO_WRITER struct td_writer loose = { 0 }, dense = { 0 }, text = { 0 };
		write_loose_chunk(&seed, 100, &loose);
		loose.data[18 + random_below(&seed, 80)] = (char)random_below(&seed, 256);
		loose.size -= random_below(&seed, 8);
		refused += repack(written_bytes(&loose), &dense) == TD_REPACK_AT_DAMAGE;
		describe_packets(written_bytes(&dense), &text);
	}
	assert_true(refused > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_packets_keep_their_meaning),
		cmocka_unit_test(branches_fill_their_packets_and_addresses_shrink),
		cmocka_unit_test(damaged_input_gives_valid_packets_up_to_the_damage),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
