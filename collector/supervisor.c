#include "collector/supervisor.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"

#define SLICE_MS 100
// A process that is stuck in the kernel must not keep its trace from being saved.
#define KILL_WAIT_MS 5000

static uint64_t deadline_after(uint64_t ms)
{
	uint64_t now_ms = td_monotonic_ms();
	return ms < UINT64_MAX - now_ms ? now_ms + ms : UINT64_MAX;
}

struct td_error *td_supervisor_start(struct td_supervisor *supervisor,
				     const struct td_collect_config *config, uint64_t timeout_ms)
{
	*supervisor = (struct td_supervisor){ .has_command = config->command };
	TD_TRY(td_collector_start(config, &supervisor->collector));
	supervisor->deadline_ms = timeout_ms ? deadline_after(timeout_ms) : UINT64_MAX;
	return NULL;
}

void td_supervisor_deinit(struct td_supervisor *supervisor)
{
	td_collector_freep(&supervisor->collector);
	supervisor->collector = NULL;
}

static struct td_error *poll_once(struct td_supervisor *supervisor, unsigned wait_ms,
				  uint64_t deadline_ms)
{
	uint64_t now_ms = td_monotonic_ms();
	wait_ms = deadline_ms > now_ms ? (unsigned)TD_MIN(deadline_ms - now_ms, wait_ms) : 0;
	struct td_error *err =
		td_collector_poll(supervisor->collector, wait_ms, &supervisor->has_ended);
	if (err && !supervisor->has_ended)
		poll(NULL, 0, (int)wait_ms);
	return err;
}

struct td_error *td_supervisor_wait(struct td_supervisor *supervisor, unsigned wait_ms)
{
	struct td_error *err = poll_once(supervisor, wait_ms, supervisor->deadline_ms);
	supervisor->timed_out |=
		!supervisor->has_ended && td_monotonic_ms() >= supervisor->deadline_ms;
	return err;
}

// Tracing is off by now, so what fails in the backend no longer matters.
static void await_end(struct td_supervisor *supervisor, uint64_t ms)
{
	for (uint64_t deadline_ms = deadline_after(ms);
	     !supervisor->has_ended && td_monotonic_ms() < deadline_ms;)
		td_error_free(poll_once(supervisor, SLICE_MS, deadline_ms));
}

struct td_error *td_supervisor_end_command(struct td_supervisor *supervisor, int signal,
					   uint64_t grace_ms)
{
	td_collector_keep_memory(supervisor->collector);
	struct td_error *err = td_collector_stop(supervisor->collector, 0);
	td_collector_signal(supervisor->collector, signal);
	td_collector_signal(supervisor->collector, SIGCONT);
	await_end(supervisor, grace_ms);
	supervisor->was_killed = !supervisor->has_ended;
	if (supervisor->was_killed)
		td_collector_signal(supervisor->collector, SIGKILL);
	await_end(supervisor, KILL_WAIT_MS);
	return err;
}

struct td_error *td_supervisor_snapshot(struct td_supervisor *supervisor, const char *folder,
					struct td_bundle *ret)
{
	TD_TRY(td_collector_snapshot(supervisor->collector, folder, ret));
	ret->recording.timed_out = supervisor->timed_out && supervisor->has_command;
	return NULL;
}
