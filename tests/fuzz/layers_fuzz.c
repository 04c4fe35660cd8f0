// The layers, on a kernel whose memory is the input. Whatever it holds, each gives JSON or a
// reason.
#include "trace/kernel/layers/layers.h"

#include "tests/fuzz/fuzz.h"
#include "tests/unit/kit/fake_kernel.h"

// The page table is mostly zeroes, and is left as it is.
#define START offsetof(struct fake_memory, arguments)

static struct fake_kernel kernel;

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	fake_kernel_init(&kernel, number % 2);
	td_write_char(out, kernel.is_old);
	td_write(out, (char *)&kernel.memory + START, sizeof(kernel.memory) - START);
	return NULL;
}

struct td_error *fuzz_one(struct td_bytes input)
{
	if (!input.size)
		return NULL;
	fake_kernel_init(&kernel, input.data[0] % 2);
	memcpy((char *)&kernel.memory + START, input.data + 1,
	       TD_MIN(input.size - 1, sizeof(kernel.memory) - START));
	TD_CLEANUP(td_index_close) struct td_index_db db = { 0 };
	TD_TRY(fuzz_must(fake_kernel_index(&kernel, &db)));
	static const char *const requests[] = { "{'layer': 'cpus'}", "{'layer': 'tasks'}",
						"{'layer': 'processes'}" };
	for (size_t i = 0; i < TD_COUNT(requests); i++) {
		TD_AUTO_JSON struct json_object *page = NULL;
		TD_TRY(fake_kernel_page(&db, requests[i], &page));
	}
	return NULL;
}
