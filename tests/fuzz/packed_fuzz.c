// The packed form of a blob.
#include <string.h>

#include "base/packed.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"

static const struct td_digest name = {
	"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
};

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	TD_AUTO_WRITER struct td_writer plain = { 0 };
	for (size_t size = 1 + number * 30000; plain.size < size && !plain.error;)
		td_write_text(&plain, one_in(&number, 300) ? "rare" : "common");
	TD_TRY(td_writer_finish(&plain));
	TD_AUTO_CLOSE int from = -1, to = -1;
	TD_TRY(fuzz_file(fuzz_written(&plain), &from));
	TD_TRY(fuzz_file((struct td_bytes){ 0 }, &to));
	TD_TRY(td_pack_frames(from, plain.size, &name, to, &(uint64_t){ 0 }));
	TD_CLEANUP(td_file_unmap) struct td_bytes packed = { 0 };
	TD_TRY(td_file_map(to, &packed));
	td_write(out, packed.data, packed.size);
	return NULL;
}

static struct td_error *count(void *total, const void *data, size_t size)
{
	(void)data;
	*(uint64_t *)total += size;
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	uint64_t total = 0;
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		td_unpacker_init(&unpacker, td_stored_bytes_of_memory(&input), &name) ?:
			td_unpacker_drain(&unpacker, count, &total);
	FUZZ_CHECK(err ? strstr(err->message, "is damaged in its") != NULL :
			 total == unpacker.size);
	return NULL;
}
