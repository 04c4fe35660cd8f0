// trace.json. What is accepted must come back from the repository as it went in.
#include "tests/fuzz/fuzz.h"
#include "tests/unit/kit/random_bundle.h"
#include "trace/bundle/description.h"
#include "trace/bundle/reader.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = random_bundle(&number);
	td_description_write_stored(&bundle, out);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { .warnings = &warnings };
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(td_reader_read(&reader, input));
	TD_TRY(td_reader_take_bundle(&reader, &bundle));

	TD_AUTO_WRITER struct td_writer stored = { 0 };
	td_description_write_stored(&bundle, &stored);
	TD_TRY(td_writer_finish(&stored));
	TD_CLEANUP(td_bundle_deinit) struct td_bundle again = { 0 };
	TD_TRY(fuzz_must(td_description_read_stored(fuzz_written(&stored), &again)));
	assert_bundles_equal(&bundle, &again);
	return NULL;
}
