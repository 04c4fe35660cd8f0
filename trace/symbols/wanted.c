#include "trace/symbols/wanted.h"

#define MAX_WANTED_BYTES UINT32_MAX

struct td_error *td_wanted_init(struct td_wanted *wanted, const struct td_intervals *code,
				const struct td_address_range *ranges, size_t count)
{
	uint64_t bits = 0;
	for (const struct td_address_range *range = ranges; range < ranges + count; range++) {
		for (size_t i = td_intervals_search(code, range->start);
		     i < code->count && code->items[i].start < range->end; i++) {
			struct td_interval interval = { TD_MAX(range->start, code->items[i].start),
							TD_MIN(range->end, code->items[i].end),
							(uint32_t)bits };
			if (interval.end - interval.start > MAX_WANTED_BYTES - bits)
				return td_error_new(
					TD_INVALID,
					"source lines are read for at most 4 GiB of code");
			bits += interval.end - interval.start;
			TD_TRY(td_vec_push(&wanted->intervals, interval));
		}
	}
	TD_TRY_ALLOC(wanted->claimed, calloc(bits / 8 + 1, 1));
	return NULL;
}

void td_wanted_deinit(struct td_wanted *wanted)
{
	td_vec_free(&wanted->intervals);
	free(wanted->claimed);
}

static uint64_t bit_of(const struct td_interval *interval, uint64_t address)
{
	return interval->value + address - interval->start;
}

static bool is_claimed(const struct td_wanted *wanted, uint64_t bit)
{
	return wanted->claimed[bit / 8] >> bit % 8 & 1;
}

const struct td_interval *td_wanted_find(const struct td_wanted *wanted, uint64_t *address,
					 uint64_t end)
{
	const struct td_intervals *intervals = &wanted->intervals;
	for (size_t i = td_intervals_search(intervals, *address);
	     i < intervals->count && intervals->items[i].start < end; i++) {
		const struct td_interval *interval = &intervals->items[i];
		for (uint64_t at = TD_MAX(*address, interval->start);
		     at < TD_MIN(end, interval->end); at++) {
			if (!is_claimed(wanted, bit_of(interval, at))) {
				*address = at;
				return interval;
			}
		}
	}
	return NULL;
}

uint64_t td_wanted_reach(const struct td_wanted *wanted, const struct td_interval *interval,
			 uint64_t at, uint64_t end)
{
	while (at < TD_MIN(end, interval->end) && !is_claimed(wanted, bit_of(interval, at)))
		at++;
	return at;
}

uint64_t td_wanted_claim(struct td_wanted *wanted, const struct td_interval *interval, uint64_t at,
			 uint64_t end)
{
	end = td_wanted_reach(wanted, interval, at, end);
	for (uint64_t bit = bit_of(interval, at); bit < bit_of(interval, end); bit++)
		wanted->claimed[bit / 8] |= (uint8_t)(1 << bit % 8);
	return end;
}
