// Ring-buffer pages: their records, and a merge that resumes where it was.
#include "tests/fuzz/fuzz.h"
#include "tests/sim/chance.h"
#include "trace/kernel/flight/merge.h"

#define PAGE_BYTES 128
#define CPUS 2

struct td_error *fuzz_seed(uint64_t number, struct td_writer *out)
{
	for (uint32_t i = 0; i < 3 * CPUS; i++) {
		// A time and a length; then an event, an extend, a discarded event and a long one.
		uint32_t page[PAGE_BYTES / 4] = { i, 0, 48, 0 };
		uint32_t delta = (uint32_t)random_below(&number, 99) << 5;
		const uint32_t records[] = {
			delta | 2, 1, 7, 30, 1, 32 | 29, 8, 0, delta, 12, 1, 7
		};
		memcpy(page + 4, records, sizeof(records));
		td_write(out, page, sizeof(page));
	}
	return NULL;
}

static struct td_error *read_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	const struct td_bytes *input = cpu->context;
	memcpy(page, input->data + (number * CPUS + cpu->id) * PAGE_BYTES, PAGE_BYTES);
	return NULL;
}

static struct td_error *check_merge(const struct td_flight *flight,
				    const struct td_flight_instance *instance)
{
	TD_CLEANUP(td_merge_deinit) struct td_merge straight = { 0 }, resumed = { 0 };
	TD_TRY(td_merge_init(&straight, flight, instance));
	TD_TRY(td_merge_init(&resumed, flight, instance));
	TD_TRY(td_merge_seek(&straight, NULL));
	for (;;) {
		struct td_merge_mark marks[CPUS];
		td_merge_tell(&straight, marks);
		TD_TRY(td_merge_seek(&resumed, marks));
		const struct td_event *a, *b;
		TD_TRY(td_merge_next(&straight, &a));
		TD_TRY(td_merge_next(&resumed, &b));
		FUZZ_CHECK(!a == !b);
		if (!a)
			return NULL;
		FUZZ_CHECK(a->time == b->time && a->cpu == b->cpu && a->lost == b->lost);
		FUZZ_CHECK(a->data.size >= 8 && a->data.size == b->data.size);
		FUZZ_CHECK(memcmp(a->data.data, b->data.data, a->data.size) == 0);
	}
}

struct td_error *fuzz_one(struct td_bytes input)
{
	struct td_flight_cpu cpus[CPUS];
	for (uint32_t i = 0; i < CPUS; i++)
		cpus[i] = (struct td_flight_cpu){ .id = i,
						  .overruns = 0,
						  .page_count = input.size / CPUS / PAGE_BYTES,
						  .read_page = read_page,
						  .context = &input };
	const struct td_flight_instance instance = { .page_size = PAGE_BYTES,
						     .cpus = { cpus, CPUS } };
	for (unsigned kind = 0; kind < 4; kind++)
		TD_TRY(check_merge(&(struct td_flight){ kind & 1, kind & 2 ? 4 : 8 }, &instance));
	return NULL;
}
