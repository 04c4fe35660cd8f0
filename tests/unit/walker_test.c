// The fast walker against libipt, on random programs. WALKER_ROUNDS sets a longer run.
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/compare.h"
#include "tests/sim/program.h"
#include "tests/unit/kit/check.h"
#include "trace/index/build.h"
#include "trace/pt/packet.h"

static uint64_t rounds(void)
{
	const char *wanted = getenv("WALKER_ROUNDS");
	return wanted ? strtoull(wanted, NULL, 10) : 120;
}

static void compare(const struct recording *recording, uint64_t seed, struct comparison *sum)
{
	sum->again = seed % 10 == 1 ? 18 : 0;
	struct td_error *err = compare_decoders(recording, sum);
	if (err) // cmocka would cut it short
		fprintf(stderr, "seed %lu: %s\n", seed, err->message);
	assert_ok(err);
}

static void sound_traces_stay_on_the_fast_path(void **state)
{
	(void)state;
	uint64_t segments = 0, walked = 0, ptwrites = 0, transactions = 0, phrases = 0;
	for (uint64_t seed = 1; seed <= rounds(); seed++) {
		TD_CLEANUP(recording_deinit) struct recording recording;
		assert_ok(recording_init(&recording, seed, seed % 8 == 1 ? 60000 : 12000));
		struct comparison found = { 0 };
		compare(&recording, seed, &found);
		if (found.errors || found.instructions != recording.instructions)
			fail_msg("seed %lu: %lu errors, and %lu of %lu instructions", seed,
				 found.errors, found.instructions, recording.instructions);
		// In per-CPU traces, libipt gets the runs of strangers that end before a branch.
		segments += recording.bundle.mode == TD_PER_THREAD ? found.segments : 0;
		walked += recording.bundle.mode == TD_PER_THREAD ? found.walked : 0;
		phrases += found.phrases;
		ptwrites += found.walked_ptwrites;
		transactions += found.walked_transactions;
	}
	assert_in_range(walked, segments - segments / 200, segments);
	print_message("%ju segments, with %ju phrases\n", (uintmax_t)segments, (uintmax_t)phrases);
	assert_true(ptwrites > rounds() && transactions > rounds() && phrases > rounds());
}

static void unmapped_code_stays_on_the_fast_path(void **state)
{
	(void)state;
	struct comparison sum = { 0 };
	for (uint64_t seed = 1; seed <= rounds(); seed++) {
		TD_CLEANUP(recording_deinit) struct recording recording;
		assert_ok(recording_init(&recording, seed, 6000));
		assert_ok(recording_keep_code(&recording, PROGRAM_FUNCTIONS - 1 - seed % 8));
		compare(&recording, seed, &sum);
	}
	// Events are far denser here than in a real trace, and one next to a gap is left to libipt.
	assert_true(sum.walked > sum.segments / 2);
	assert_true(sum.walked_gaps > sum.errors / 5);
}

// Puts whole packets where they do not belong, as well as noise.
static void damage(struct recording *recording, uint64_t *seed, size_t spacing)
{
	static const struct {
		uint8_t size, bytes[9];
	} packets[] = {
		{ 1, { 0x01 } }, // PGD
		{ 3, { 0x21, 0x80, 0x01 } },
		{ 3, { 0x31, 0x80, 0x01 } }, // PGE
		{ 3, { 0x3d, 0x80, 0x01 } }, // FUP
		{ 3, { 0x2d, 0x80, 0x01 } }, // TIP
		{ 1, { 0x0d } },
		{ 1, { 0x06 } }, // TNT
		{ 8, { 0x02, 0xa3, 0x55, 0x01 } },
		{ 2, { 0x99, 0x01 } }, // MODE
		{ 2, { 0x99, 0x02 } },
		{ 2, { 0x99, 0x20 } },
		{ 2, { 0x99, 0x21 } },
		{ 2, { 0x99, 0x22 } },
		{ 5, { 0x99, 0x23, 0x3d, 0x80, 0x01 } },
		{ 6, { 0x02, 0x12, 0x01 } }, // PTW
		{ 6, { 0x02, 0x92, 0x01 } },
		{ 8, { 0x02, 0x43, 0x10 } },	   // PIP
		{ 7, { 0x02, 0xc8, 0x10 } },	   // VMCS
		{ 8, { 0x19, 0x10, 0x20, 0x30 } }, // TSC
		{ 8, { 0x19 } },
		{ 7, { 0x02, 0x73, 0x10 } },			     // TMA
		{ 4, { 0x02, 0x03, 0x10 } },			     // CBR
		{ 4, { 0x02, 0x13, 0x01 } },			     // CFE
		{ 7, { 0x02, 0x13, 0x82, 0x00, 0x3d, 0x80, 0x01 } }, // with its FUP
		{ 3, { 0xd9, 0x12, 0x01 } },			     // TRIG
		{ 5, { 0x99, 0x05, 0x3d, 0x80, 0x01 } },	     // the interrupt flag
		{ 8, { 0x02, 0x73, 0xff, 0xff, 0xff } },	     // erratum SKZ84
		{ 4, { 0x02, 0x03 } },
		{ 2, { 0x59, 0x10 } },	     // MTC
		{ 3, { 0x07, 0x02, 0xf3 } }, // CYC, or an OVF within one
		{ 9, { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfe } },
		{ 2, { 0x02, 0xf3 } }, // OVF
		{ 2, { 0x02, 0x23 } }, // PSBEND
		{ 2, { 0x02, 0x83 } }, // TraceStop
	};
	TD_AUTO_WRITER struct td_writer out = { 0 };
	const uint8_t *at = (uint8_t *)recording->packets.data, *end = at + recording->packets.size;
	// Reading a packet looks past its end.
	while (at < end - 2 * (size_t)TD_PSB_BYTES) {
		size_t size = td_packet_read(at, end).size;
		uint64_t kind = one_in(seed, spacing) ? random_below(seed, 6) : 6;
		if (kind <= 2) {
			size_t choice = random_below(seed, TD_COUNT(packets));
			td_write(&out, packets[choice].bytes, packets[choice].size);
		}
		if (kind == 3)
			td_write_char(&out, (char)random_below(seed, 256));
		td_write(&out, at, kind == 4 ? 0 : size);
		if (kind == 5)
			out.data[out.size - 1 - random_below(seed, size)] ^=
				(char)(1 << random_below(seed, 7));
		at += size;
	}
	assert_ok(td_writer_finish(&out));
	assert_ok(recording_write(recording, FILE_PACKETS, out.data, out.size));
}

static void damaged_traces_decode_as_in_libipt(void **state)
{
	(void)state;
	struct comparison sum = { 0 };
	for (uint64_t seed = 1; seed <= rounds(); seed++) {
		TD_CLEANUP(recording_deinit) struct recording recording;
		assert_ok(recording_init(&recording, seed, 6000));
		if (seed % 3 == 0)
			assert_ok(recording_keep_code(&recording, PROGRAM_FUNCTIONS - 2));
		for (uint64_t chance = seed, spacing = 25; spacing <= 400; spacing *= 2) {
			damage(&recording, &chance, spacing);
			compare(&recording, seed, &sum);
		}
	}
	assert_true(sum.walked > sum.segments / 5);
	assert_true(sum.errors > sum.segments / 5);
}

static int dump_row(void *out, int count, char **values, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++)
		td_writef(out, "%s|", values[i] ?: "NULL");
	return 0;
}

static int dump_table(void *context, int count, char **values, char **names)
{
	(void)count, (void)names;
	void **db_and_out = context;
	return sqlite3_exec(db_and_out[0], values[0], dump_row, db_and_out[1], NULL);
}

// Every table as text, but for the one that says how the index was made.
static void dump_index(const struct recording *recording, struct td_index_options options,
		       struct td_writer *out)
{
	char path[64];
	snprintf(path, sizeof(path), "walker_test.%d.index", getpid());
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	assert_ok(td_index_build(&recording->bundle, &recording->files, &options, path, &summary));
	assert_true((summary.libipt_bytes == summary.packet_bytes) == options.forces_libipt);
	sqlite3 *db = NULL;
	sqlite3_open(path, &db);
	assert_int_equal(
		sqlite3_exec(db,
			     "SELECT 'SELECT ' || group_concat('quote(\"' || c.name || '\")') || "
			     "' FROM ' || t.name FROM sqlite_schema t, pragma_table_info(t.name) c "
			     "WHERE t.type = 'table' AND t.name != 'trace' GROUP BY t.name",
			     dump_table, (void *[]){ db, out }, NULL),
		SQLITE_OK);
	sqlite3_close(db);
	unlink(path);
	assert_ok(td_writer_finish(out));
}

static void the_index_is_the_same_by_any_decoder_on_any_threads(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= rounds() / 10; seed++) {
		TD_CLEANUP(recording_deinit) struct recording recording;
		assert_ok(recording_init(&recording, seed, 300000));
		if (seed % 3 == 0)
			damage(&recording, &(uint64_t){ seed }, 20000);
		TD_AUTO_WRITER struct td_writer wanted = { 0 };
		dump_index(&recording, (struct td_index_options){ 1, .forces_libipt = true },
			   &wanted);
		assert_true(wanted.size > 1000);
		for (unsigned threads = 1; threads <= 3; threads += 2) {
			TD_AUTO_WRITER struct td_writer found = { 0 };
			dump_index(&recording, (struct td_index_options){ threads }, &found);
			if (strcmp(found.data, wanted.data) != 0)
				fail_msg("seed %lu differs on %u threads", seed, threads);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_traces_stay_on_the_fast_path),
		cmocka_unit_test(unmapped_code_stays_on_the_fast_path),
		cmocka_unit_test(damaged_traces_decode_as_in_libipt),
		cmocka_unit_test(the_index_is_the_same_by_any_decoder_on_any_threads),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
