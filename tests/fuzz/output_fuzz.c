// A file of output. What is accepted is written back byte for byte.
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"
#include "trace/bundle/output_file.h"

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const uint8_t bytes[16] = "caf\xc3\xa9\n";
	TD_AUTO_VEC struct td_written_list list = { 0 };
	for (int i = 0; i < 8; i++) {
		struct td_written piece = { TD_STDOUT + (unsigned)random_below(&number, 3) };
		piece.tid = random_below(&number, 3);
		piece.tsc = random_below(&number, 100);
		piece.bytes = (struct td_bytes){ bytes, random_below(&number, sizeof(bytes)) };
		piece.omitted_bytes = !piece.bytes.size;
		TD_TRY(td_vec_push(&list, piece));
	}
	return td_output_file_write(&list, out);
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_VEC struct td_written_list list = { 0 };
	TD_TRY(td_output_file_read(input, &list));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(td_output_file_write(&list, &out));
	FUZZ_CHECK(out.size == input.size && !memcmp(out.data, input.data, out.size));
	return NULL;
}
