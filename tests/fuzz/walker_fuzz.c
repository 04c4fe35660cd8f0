// The fast walker against libipt. The first byte picks a recording, and the rest replaces its
// packets.
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tests/sim/compare.h"
#include "tests/sim/program.h"
#include "trace/index/build.h"

#define SEED_BYTES 300
#define INDEX_ONE_IN 32
#define AGAIN_ONE_IN 4
#define AGAIN 18

static struct td_error *get_recording(uint64_t number, struct recording **ret)
{
	static struct recording recordings[FUZZ_SEEDS];
	*ret = &recordings[number];
	if ((*ret)->packets.size)
		return NULL;
	TD_TRY(recording_init(*ret, number + 1, SEED_BYTES));
	// Every other one runs into unmapped code.
	return recording_keep_code(*ret, PROGRAM_FUNCTIONS - number % 2 * 4);
}

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	struct recording *recording;
	TD_TRY(get_recording(number, &recording));
	td_write_char(out, (char)number);
	td_write(out, recording->packets.data, recording->packets.size);
	return NULL;
}

static struct td_error *build_index(const struct recording *recording)
{
	const char *path = "walker_fuzz.index";
	TD_CLEANUP(td_index_summary_deinit) struct td_index_summary summary = { 0 };
	struct td_error *err = td_index_build(&recording->bundle, &recording->files,
					      &(struct td_index_options){ 1 }, path, &summary);
	unlink(path);
	return err;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	if (!input.size)
		return NULL;
	struct recording *recording;
	TD_TRY(get_recording(input.data[0] % FUZZ_SEEDS, &recording));
	TD_TRY(recording_write(recording, FILE_PACKETS, input.data + 1, input.size - 1));
	TD_TRY(compare_decoders(
		recording, &(struct comparison){ .again = input.size % AGAIN_ONE_IN ? 0 : AGAIN }));
	return input.size % INDEX_ONE_IN ? NULL : build_index(recording);
}
