#include "base/packed.h"

#include <sys/mman.h>

#include "base/writer.h"
#include "tests/sim/chance.h"
#include "tests/unit/kit/check.h"

struct sample {
	uint8_t *plain;
	size_t size;
	struct td_digest digest;
	struct td_bytes mapped;
	uint8_t *packed; // a copy that may be damaged
};

static void sample_deinit(struct sample *sample)
{
	free(sample->plain);
	free(sample->packed);
	td_file_unmap(&sample->mapped);
}

// Runs, noise and repeats.
static void make_sample(struct sample *sample, uint64_t seed, size_t size)
{
	uint8_t *plain = calloc(1, size + 1);
	for (size_t at = 0; at < size;) {
		size_t length = 1 + random_below(&seed, 3000), back = 1 + random_below(&seed, 50);
		bool is_noise = one_in(&seed, 8);
		for (; length-- && at < size; at++)
			plain[at] = is_noise || at < back ? (uint8_t)random_below(&seed, 256) :
							    plain[at - back];
	}
	*sample = (struct sample){ plain, size };
	assert_ok(td_hash_bytes(plain, size, &sample->digest));
	TD_AUTO_CLOSE int from = memfd_create("plain", 0), to = memfd_create("packed", 0);
	assert_ok(td_write_all(from, plain, size));
	uint64_t packed_size = 0;
	assert_ok(td_pack_frames(from, size, &sample->digest, to, &packed_size));
	assert_ok(td_file_map(to, &sample->mapped));
	assert_int_equal(sample->mapped.size, packed_size);
	sample->packed =
		memcpy(malloc(sample->mapped.size), sample->mapped.data, sample->mapped.size);
}

static struct td_error *append(void *out, const void *data, size_t size)
{
	td_write(out, data, size);
	return NULL;
}

// Whether it was read without an error, in which case it must have been right.
static bool reads_back(struct td_bytes stored, const struct td_digest *digest,
		       struct td_bytes plain)
{
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_error *err =
		td_unpacker_init(&unpacker, td_stored_bytes_of_memory(&stored), digest) ?:
			td_unpacker_drain(&unpacker, append, &out);
	if (err) {
		assert_fails(err, TD_INTERNAL, "is damaged in its");
		return false;
	}
	assert_int_equal(out.size, plain.size);
	assert_true(!plain.size || memcmp(out.data, plain.data, plain.size) == 0);
	return true;
}

static void any_frame_reads_back_alone(void **state)
{
	(void)state;
	static const size_t sizes[] = {
		0,
		1,
		TD_FRAME_BYTES - 1,
		TD_FRAME_BYTES,
		TD_FRAME_BYTES + 1,
		3 * TD_FRAME_BYTES,
		100 * TD_FRAME_BYTES // several batches
	};
	TD_AUTO_FREE uint8_t *data = malloc(TD_FRAME_BYTES);
	for (uint64_t round = 0, seed = 21; round < 30; round++) {
		size_t size = round < TD_COUNT(sizes) ? sizes[round] :
							random_below(&seed, 12 * TD_FRAME_BYTES);
		TD_CLEANUP(sample_deinit) struct sample sample = { 0 };
		make_sample(&sample, round, size);
		assert_true(reads_back(sample.mapped, &sample.digest,
				       (struct td_bytes){ sample.plain, size }));
		TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
		assert_ok(td_unpacker_init(&unpacker, td_stored_bytes_of_memory(&sample.mapped),
					   &sample.digest));
		assert_true(unpacker.is_packed);
		size_t from = random_below(&seed, size + 1);
		size_t length = random_below(&seed, size - from + 1);
		TD_AUTO_WRITER struct td_writer out = { 0 };
		assert_ok(td_unpacker_drain_range(&unpacker, from, length, append, &out));
		assert_int_equal(out.size, length);
		assert_true(!length || memcmp(out.data, sample.plain + from, length) == 0);
		for (uint64_t frame = unpacker.frame_count; frame--;) {
			assert_ok(td_unpacker_read(&unpacker, frame, data));
			assert_true(memcmp(data, sample.plain + frame * TD_FRAME_BYTES,
					   td_unpacker_frame_size(&unpacker, frame)) == 0);
		}
	}
}

static void a_packed_file_under_its_own_digest_is_plain(void **state)
{
	(void)state;
	TD_CLEANUP(sample_deinit) struct sample sample = { 0 };
	make_sample(&sample, 1, 200000);
	struct td_digest own;
	assert_ok(td_hash_bytes(sample.mapped.data, sample.mapped.size, &own));
	assert_true(reads_back(sample.mapped, &own, sample.mapped));
}

static void damage_is_never_a_wrong_answer(void **state)
{
	(void)state;
	TD_CLEANUP(sample_deinit) struct sample sample = { 0 };
	make_sample(&sample, 2, 2 * TD_FRAME_BYTES + 100);
	struct td_bytes plain = { sample.plain, sample.size };
	struct td_bytes stored = { sample.packed, sample.mapped.size };
	uint64_t seed = 3;
	// Every byte of the labels and the table, and a sample of the rest.
	for (size_t at = 0; at < stored.size;
	     at += at < 200 || at + 400 > stored.size ? 1 : 1 + random_below(&seed, 200)) {
		sample.packed[at] ^= (uint8_t)(1 << random_below(&seed, 8));
		bool is_read = reads_back(stored, &sample.digest, plain);
		// A frame has a few bits that mean nothing.
		assert_false(is_read && (at < 108 || at + 88 >= stored.size));
		sample.packed[at] = sample.mapped.data[at];
		if (at >= 88)
			assert_false(reads_back((struct td_bytes){ stored.data, at },
						&sample.digest, plain));
	}
	memset(sample.packed, 0, 4096);
	assert_false(reads_back(stored, &sample.digest, plain));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_frame_reads_back_alone),
		cmocka_unit_test(a_packed_file_under_its_own_digest_is_plain),
		cmocka_unit_test(damage_is_never_a_wrong_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
