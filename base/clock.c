#include "base/clock.h"

static int64_t read_us(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t td_monotonic_ms(void)
{
	return td_monotonic_us() / 1000;
}

uint64_t td_monotonic_us(void)
{
	return (uint64_t)read_us(CLOCK_MONOTONIC);
}

int64_t td_wall_clock_ms(void)
{
	return read_us(CLOCK_REALTIME) / 1000;
}

struct timespec td_deadline_in(uint64_t ms)
{
	// The clock's reading is rounded down.
	uint64_t then_ms = td_monotonic_ms() + 1 + ms;
	return (struct timespec){ (time_t)(then_ms / 1000), (long)(then_ms % 1000) * 1000000 };
}
