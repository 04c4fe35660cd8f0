#include "collector/translator/runtime/clock.h"

#include <time.h>

#include "collector/translator/runtime/ring.h"

static int (*read_clock)(clockid_t clock, struct timespec *ret);
static _Atomic uint64_t latest; // that td_clock_next() gave; the clock may be coarse
static _Atomic uint32_t epoch;
static atomic_bool avoids_vdso;

void td_clock_init(uint64_t vdso)
{
	if (vdso && td_recorder->clock_offset)
		read_clock = td_pointer(vdso + td_recorder->clock_offset);
}

void td_clock_avoid(uint64_t start, uint64_t size)
{
	if ((uintptr_t)read_clock - start < size)
		avoids_vdso = true;
}

uint64_t td_clock_now(void)
{
	struct timespec now = { 0 };
	if (read_clock && !avoids_vdso)
		read_clock(CLOCK_MONOTONIC, &now);
	else
		td_sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	uint64_t ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, floor = latest;
	return TD_MAX(ns, floor);
}

uint64_t td_clock_next(void)
{
	uint64_t time = td_clock_now() + 1;
	latest = time;
	return time;
}

uint64_t td_clock_of_fork(void)
{
	return latest;
}

uint64_t td_epoch_begin(void)
{
	uint64_t time = td_clock_next();
	epoch++;
	return time;
}

uint32_t td_epoch(void)
{
	return epoch;
}

uint64_t td_timestamp(void)
{
	return td_recorder->has_time || epoch ? td_clock_now() : 0;
}
