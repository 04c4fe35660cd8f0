// A core file: its notes, its registers as JSON, and the spans of its memory.
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"
#include "trace/questions/memory/registers.h"
#include "trace/replay/values/memory.h"

#define MAX_PROBES 64
#define KEPT_BYTES 64

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	static const uint8_t zeroes[TD_CORE_MEMORY_OFFSET + KEPT_BYTES];
	static const size_t sizes[] = { 0, TD_XSAVE_HEADER, TD_XSAVE_AVX_END, TD_XSAVE_AVX512_END };
	TD_CLEANUP(td_core_deinit) struct td_core core = { .pid = 7, .auxiliary = { zeroes, 32 } };
	core.signal.si_signo = one_in(&number, 2) ? SIGSEGV : 0;
	for (uint64_t i = 1; i < 4; i++) {
		struct td_bytes vectors = { zeroes, sizes[random_below(&number, TD_COUNT(sizes))] };
		TD_TRY(td_vec_push(&core.threads,
				   (struct td_core_thread){ i, .vectors = vectors }));
		TD_TRY(td_vec_push(&core.segments,
				   (struct td_core_segment){ 2 * i * PAGE_SIZE, PAGE_SIZE,
							     TD_CORE_MEMORY_OFFSET,
							     random_below(&number, KEPT_BYTES) }));
		TD_TRY(td_vec_push(&core.files,
				   (struct td_mapped_file){ 3 * i * PAGE_SIZE,
							    (3 * i + 1) * PAGE_SIZE, 0, "/a" }));
	}
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(fuzz_file((struct td_bytes){ zeroes, sizeof(zeroes) }, &fd));
	TD_TRY(td_core_write(&core, fd, sizeof(zeroes)));
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_TRY(td_file_map(fd, &file));
	td_write(out, file.data, file.size);
	return NULL;
}

static struct td_error *probe(const struct td_kept_memory *memory, uint64_t address)
{
	uint8_t copy[256];
	uint64_t size = TD_MIN(sizeof(copy), UINT64_MAX - address);
	if (!size)
		return NULL;
	struct td_memory_span span = td_kept_span(memory, address, size);
	FUZZ_CHECK(span.size && span.size <= size);
	FUZZ_CHECK(td_kept_read(memory, address, copy, span.size) == (span.bytes != NULL));
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	TD_CLEANUP(td_core_deinit) struct td_core core = { 0 };
	TD_TRY(td_core_read(input, &core));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_vec_each (thread, &core.threads)
		td_json_registers(&(struct td_json){ &out }, NULL, thread);
	td_vec_each (file, &core.files)
		td_write_text(&out, file->path);
	const struct td_kept_memory memory = { NULL, &(struct td_process){ 0 }, input, core };
	for (size_t i = 0; i < TD_MIN(core.segments.count, MAX_PROBES); i++) {
		const struct td_core_segment *segment = &core.segments.items[i];
		const uint64_t edges[] = { 0, segment->kept, segment->size };
		for (size_t j = 0; j < 2 * TD_COUNT(edges); j++)
			TD_TRY(probe(&memory, segment->address + edges[j / 2] - j % 2));
	}
	return fuzz_must(td_writer_finish(&out));
}
