#include "collector/translator/runtime/schedule.h"

#include <time.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/stream.h"

#define PASSES 64
// A seed picks one instruction in 1, 2, 4 or 8. Few pauses let one thread get far ahead.
#define DENSITIES 4
// A pause takes this long, times a power of two below DURATIONS.
#define SHORTEST_PAUSE_NS UINT64_C(30000)
#define DURATIONS 7
// New threads set off together at multiples of this, times a power of two below BEATS.
#define SHORTEST_BEAT_NS UINT64_C(1000000)
#define BEATS 4
// Beyond this, a process's pauses add up to no more than half of its time.
#define ALLOWANCE_NS 50000000

static uint64_t began_ns; // 0 until the schedule varies
static _Atomic uint64_t paused_ns;

// SplitMix64's last step.
static uint64_t draw(uint64_t subject)
{
	uint64_t bits = td_recorder->schedule_seed * UINT64_C(0x9e3779b97f4a7c15) + subject;
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

void td_schedule_begin(void)
{
	if (!td_recorder->schedule_seed || began_ns)
		return;
	began_ns = td_clock_now();
	td_cache_drop(0, UINT64_MAX, TD_DROP_ALL);
}

bool td_schedule_varies(void)
{
	return began_ns;
}

static bool may_pause(uint64_t pause_ns)
{
	if (paused_ns > ALLOWANCE_NS + (td_clock_now() - began_ns) / 2)
		return false;
	paused_ns += pause_ns;
	return true;
}

static void sleep_for(uint64_t pause_ns)
{
	td_sys(SYS_nanosleep, &(struct timespec){ .tv_nsec = (long)pause_ns });
}

void td_schedule_await_beat(void)
{
	if (!began_ns)
		return;
	uint64_t beat_ns = SHORTEST_BEAT_NS << (draw(0) >> 32) % BEATS;
	uint64_t pause_ns = beat_ns - (td_clock_now() - began_ns) % beat_ns;
	if (may_pause(pause_ns))
		sleep_for(pause_ns);
}

// Only an address's place in its page is the same from run to run.
bool td_schedule_picks(const struct td_guest_instruction *instruction)
{
	uint64_t one_in = UINT64_C(1) << draw(0) % DENSITIES;
	return instruction->may_share && draw(1 + instruction->address % TD_PAGE) % one_in == 0;
}

void td_schedule_mark(struct td_link *link)
{
	link->passes_left = PASSES;
}

void td_schedule_pass(struct td_guest_thread *thread, struct td_link *link)
{
	uint8_t left = link->passes_left;
	if (!left || !atomic_compare_exchange_strong(&link->passes_left, &left, left - 1))
		return;
	// The first pass pauses in one case of 2, the next in one of 3, and so on.
	uint64_t bits = draw((1 + left) * TD_PAGE + link->target % TD_PAGE);
	uint64_t pause_ns = SHORTEST_PAUSE_NS << (bits >> 32) % DURATIONS;
	if ((uint32_t)bits % (2U + PASSES - left) || !may_pause(pause_ns))
		return;
	td_thread_leave_cache(thread);
	// As if it were preempted: the trace has the time on both sides.
	td_stream_suspend(thread, thread->pc);
	sleep_for(pause_ns);
}
