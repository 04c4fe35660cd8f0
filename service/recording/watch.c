#include "service/recording/watch.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "service/output/print.h"
#include "service/recording/orphans.h"
#include "service/recording/signals.h"

// A signal cuts a wait short, unless it comes just before it.
#define SLICE_MS 100

// Returns whether the target has ended.
static bool wait_a_little(struct td_watch *watch, uint64_t deadline_ms)
{
	uint64_t now_ms = td_monotonic_ms();
	uint64_t wait_ms = deadline_ms > now_ms ? TD_MIN(deadline_ms - now_ms, SLICE_MS) : 0;
	bool ended = false;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_collector_poll(watch->collector, (unsigned)wait_ms, &ended);
	if (err && !watch->has_complained)
		td_print(stderr, "tracedepot: warning: the trace may be incomplete: %s",
			 err->message);
	watch->has_complained |= err != NULL;
	if (err && !ended)
		poll(NULL, 0, (int)wait_ms);
	return ended;
}

static uint64_t deadline_after(uint64_t ms)
{
	uint64_t now_ms = td_monotonic_ms();
	return ms && ms < UINT64_MAX - now_ms ? now_ms + ms : UINT64_MAX;
}

// Returns the signal to stop the target with, or 0 if it has ended.
static int wait_for_end(struct td_watch *watch)
{
	uint64_t deadline_ms = deadline_after(watch->timeout_ms);
	for (;;) {
		bool ended = wait_a_little(watch, deadline_ms), from_keyboard = false;
		int number = td_signals_take(&from_keyboard);
		watch->interrupted |= number != 0;
		if (ended)
			return 0;
		// The command got the key too. An interactive one may well carry on.
		if (number && !(from_keyboard && watch->owns_target))
			return number;
		watch->timed_out = td_monotonic_ms() >= deadline_ms;
		if (watch->timed_out)
			return SIGTERM;
	}
}

bool td_watch_snapshot(struct td_watch *watch)
{
	if (!watch->has_snapshot)
		watch->has_snapshot = td_succeeded(td_error_wrap(
			td_collector_snapshot(watch->collector, watch->scratch, &watch->bundle),
			"cannot read the trace"));
	watch->bundle.recording.timed_out = watch->timed_out && watch->owns_target;
	return watch->has_snapshot;
}

static void stop_command(struct td_watch *watch, int number)
{
	// First, so that the trace ends where the command hung and not in its clean-up.
	td_watch_snapshot(watch);
	TD_AUTO_VEC struct td_children earlier = { 0 };
	bool adopts = td_succeeded(td_orphans_adopt(&earlier));
	td_collector_signal(watch->collector, number);
	td_collector_signal(watch->collector, SIGCONT);
	for (uint64_t deadline_ms = deadline_after(watch->grace_ms);
	     !wait_a_little(watch, deadline_ms);) {
		if (td_monotonic_ms() < deadline_ms)
			continue;
		td_print(stderr, "tracedepot: the command has not ended, so it gets SIGKILL");
		td_collector_signal(watch->collector, SIGKILL);
		deadline_ms = UINT64_MAX;
	}
	if (adopts)
		td_succeeded(td_orphans_end(&earlier));
	td_succeeded(td_collector_note_ending(watch->collector, &watch->bundle.recording));
}

void td_watch_run(struct td_watch *watch)
{
	int number = wait_for_end(watch);
	if (watch->owns_target && watch->timed_out)
		td_print(stderr, "tracedepot: the command timed out after %g s",
			 (double)watch->timeout_ms / 1000);
	if (watch->owns_target && number)
		stop_command(watch, number);
	td_collector_wait_status(watch->collector, &watch->wait_status);
	// One order to stop may come twice, to us and to our group. It must not cancel the upload.
	td_signals_take(&(bool){ false });
}
