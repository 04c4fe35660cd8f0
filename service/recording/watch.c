#include "service/recording/watch.h"

#include <signal.h>

#include "service/output/print.h"
#include "service/recording/front.h"
#include "service/recording/orphans.h"
#include "service/recording/signals.h"

// A signal cuts a wait short, unless it comes just before it.
#define SLICE_MS 100
// Nothing wakes us when the command stops.
#define STOPPING_SLICE_MS 10

// Takes `err`, which may be NULL.
static void complain_once(struct td_watch *watch, struct td_error *err)
{
	if (err && !watch->has_complained)
		td_print(stderr, "tracedepot: warning: the trace may be incomplete: %s",
			 err->message);
	watch->has_complained |= err != NULL;
	td_error_free(err);
}

// Returns the signal to stop the target with, or 0 if it has ended.
static int wait_for_end(struct td_watch *watch)
{
	struct td_supervisor *supervisor = &watch->supervisor;
	for (;;) {
		unsigned slice_ms = td_front_wants_to_stop() ? STOPPING_SLICE_MS : SLICE_MS;
		complain_once(watch, td_supervisor_wait(supervisor, slice_ms));
		if (td_front_wants_to_stop() && td_collector_is_stopped(supervisor->collector))
			td_front_follow_stop();
		// What ended the command may have been sent to its whole group.
		if (supervisor->has_ended)
			td_front_catch_up();
		bool from_keyboard = false;
		int number = td_signals_take(&from_keyboard);
		watch->interrupted |= number != 0;
		if (supervisor->has_ended)
			return 0;
		if (td_front_is_gone())
			return SIGKILL;
		// The command got the key too. An interactive one may well carry on.
		if (number && !(from_keyboard && supervisor->has_command))
			return number;
		if (supervisor->timed_out)
			return SIGTERM;
	}
}

static void end_command(struct td_watch *watch, int number)
{
	if (watch->supervisor.timed_out)
		td_print(stderr, "tracedepot: the command timed out after %g s",
			 (double)watch->timeout_ms / 1000);
	TD_AUTO_VEC struct td_children earlier = { 0 };
	bool adopts = td_succeeded(td_orphans_adopt(&earlier));
	complain_once(watch,
		      td_supervisor_end_command(&watch->supervisor, number, watch->grace_ms));
	if (watch->supervisor.was_killed)
		td_print(stderr, "tracedepot: the command did not end, so it got SIGKILL");
	if (adopts)
		td_succeeded(td_orphans_end(&earlier));
}

void td_watch_run(struct td_watch *watch)
{
	int number = wait_for_end(watch);
	td_front_watch_command(false);
	if (td_supervisor_runs_command(&watch->supervisor))
		end_command(watch, number);
	// A command that is stuck in the kernel has no status yet.
	if (!td_collector_wait_status(watch->supervisor.collector, &watch->wait_status))
		watch->wait_status = watch->supervisor.was_killed ? SIGKILL : 0;
	// One order to stop may come twice, to us and to our group. It must not cancel the upload.
	if (number)
		td_front_catch_up();
	watch->was_cut_off = td_front_is_gone() && (number || watch->wait_status == SIGKILL);
	td_signals_take(&(bool){ false });
}
