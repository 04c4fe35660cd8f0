#include "collector/collector.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mask.h"
#include "base/text.h"
#include "collector/child.h"
#include "collector/modules.h"
#include "collector/output/keeper.h"

#define SERVICE_PERIOD_MS 50

struct td_collector {
	const struct td_backend *backend; // NULL if the command runs untraced
	void *state;
	struct td_collect_settings settings;
	struct td_child command;
	struct td_output_keeper output;
	struct td_recording described; // only the command and its directory
	pid_t pid;		       // of the command or the process; 0 for the kernel
	int exit_fd; // turns readable when that ends; -1 on a kernel without pidfds
};

static struct td_error *check_target(const struct td_collect_config *config)
{
	if ((config->command != NULL) + (config->pid != 0) + config->kernel != 1)
		return td_error_new(TD_BAD_ARGUMENT,
				    "name one thing to trace: a command, a process or the kernel");
	if (config->command && !config->command[0])
		return td_error_new(TD_BAD_ARGUMENT, "the command is empty");
	if (config->thread_count && !config->pid)
		return td_error_new(TD_BAD_ARGUMENT,
				    "threads can be chosen only with their process");
	if (config->pid > INT_MAX ||
	    (config->pid && kill((pid_t)config->pid, 0) < 0 && errno == ESRCH))
		return td_error_new(TD_NOT_FOUND, "there is no process %" PRIu64, config->pid);
	return NULL;
}

// The kernel may run what we cannot read or do not know. If it does not, we had the better reason.
static struct td_error *run_untraced(struct td_collector *collector,
				     const struct td_collect_config *config,
				     const struct td_launch *launch, struct td_error *refusal)
{
	TD_CLEANUP(td_error_freep) struct td_error *why = refusal;
	if (!config->may_run_untraced || why->code == TD_BAD_ARGUMENT)
		return TD_TAKE(why);
	collector->backend = NULL;
	collector->settings = (struct td_collect_settings){ 0 };
	snprintf(collector->settings.why, sizeof(collector->settings.why), "%s", why->message);
	TD_TRY(td_child_hold(&collector->command, launch, config->directory));
	collector->pid = collector->command.pid;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_child_release(&collector->command);
	bool is_about_program = why->code == TD_CANNOT_RUN || why->code == TD_NO_PROGRAM;
	return err && is_about_program ? TD_TAKE(why) : TD_TAKE(err);
}

static struct td_error *keep_output(struct td_collector *collector,
				    const struct td_collect_config *config)
{
	const struct td_backend *backend = collector->backend;
	TD_TRY(td_output_keeper_init(&collector->output, config,
				     backend->output_log ? backend->output_log(collector->state) :
							   NULL));
	td_output_keeper_take_streams(&collector->output, collector->command.streams);
	return NULL;
}

struct td_error *td_command_describe(const struct td_collect_config *config,
				     struct td_recording *recording)
{
	for (char *const *word = config->command; *word; word++) {
		TD_TRY(td_vec_push(&recording->command, NULL));
		TD_TRY_ALLOC(*td_vec_last(&recording->command), strdup(*word));
	}
	recording->directory = realpath(config->directory ?: ".", NULL);
	return td_mask_words(recording->command.items, recording->command.count);
}

static struct td_error *hold_and_arm(struct td_collector *collector,
				     const struct td_collect_config *config,
				     const struct td_launch *launch)
{
	if (!config->no_output)
		TD_TRY(keep_output(collector, config));
	TD_TRY(td_child_hold(&collector->command, launch, config->directory));
	collector->pid = collector->command.pid;
	return collector->backend->arm(collector->state, collector->pid);
}

// The command has not run yet, so after a failure all is undone, and another way can be tried.
static struct td_error *prepare(struct td_collector *collector,
				const struct td_collect_config *config, struct td_launch launch,
				const struct td_error *pt_refusal)
{
	collector->settings = (struct td_collect_settings){ 0 };
	TD_TRY(td_backend_create(config, &launch, pt_refusal, &collector->settings,
				 &collector->state, &collector->backend));
	struct td_error *err = hold_and_arm(collector, config, &launch);
	if (err) {
		td_child_dismiss(&collector->command);
		td_output_keeper_deinit(&collector->output);
		collector->backend->destroy(TD_TAKE(collector->state));
	}
	return err;
}

static struct td_error *start_command(struct td_collector *collector,
				      const struct td_collect_config *config)
{
	TD_TRY(td_command_describe(config, &collector->described));
	struct td_launch launch;
	TD_TRY(td_child_init(&collector->command, config, &launch));
	struct td_error *refusal = prepare(collector, config, launch, NULL);
	if (refusal && !config->backend && collector->backend == &td_intel_pt_backend) {
		TD_CLEANUP(td_error_freep) struct td_error *pt_refusal = refusal;
		refusal = prepare(collector, config, launch, pt_refusal);
	}
	if (refusal)
		return run_untraced(collector, config, &launch, refusal);
	return td_child_release(&collector->command);
}

struct td_error *td_collector_start(const struct td_collect_config *config,
				    struct td_collector **ret)
{
	TD_TRY(check_target(config));
	TD_CLEANUP(td_collector_freep) struct td_collector *collector = NULL;
	TD_TRY_ALLOC(collector, calloc(1, sizeof(*collector)));
	collector->exit_fd = collector->command.gate_fd = -1;
	if (config->command) {
		TD_TRY(start_command(collector, config));
	} else {
		collector->pid = (pid_t)config->pid;
		TD_TRY(td_backend_create(config, NULL, NULL, &collector->settings,
					 &collector->state, &collector->backend));
		TD_TRY(collector->backend->arm(collector->state, collector->pid));
	}
	if (collector->pid)
		collector->exit_fd = (int)syscall(SYS_pidfd_open, collector->pid, 0);
	*ret = TD_TAKE(collector);
	return NULL;
}

void td_collector_free(struct td_collector *collector)
{
	td_child_deinit(&collector->command);
	td_output_keeper_deinit(&collector->output);
	if (collector->state)
		collector->backend->destroy(collector->state);
	td_recording_deinit(&collector->described);
	td_closep(&collector->exit_fd);
	free(collector);
}

const struct td_collect_settings *td_collector_settings(const struct td_collector *collector)
{
	return &collector->settings;
}

static bool has_ended(const struct td_collector *collector)
{
	if (collector->command.pid)
		return td_child_wait_status(&collector->command, &(int){ 0 });
	if (collector->exit_fd >= 0)
		return poll(&(struct pollfd){ collector->exit_fd, POLLIN }, 1, 0) > 0;
	return collector->pid && kill(collector->pid, 0) < 0 && errno == ESRCH;
}

struct td_error *td_collector_poll(struct td_collector *collector, unsigned timeout_ms,
				   bool *ret_ended)
{
	const struct td_backend *backend = collector->backend;
	uint64_t deadline_ms = td_monotonic_ms() + timeout_ms;
	for (bool interrupted = false;;) {
		// In this order, so that the target's last records are taken in.
		*ret_ended = has_ended(collector);
		td_output_keeper_service(&collector->output);
		if (backend)
			TD_TRY(backend->service(collector->state));
		uint64_t now_ms = td_monotonic_ms();
		if (*ret_ended || interrupted || now_ms >= deadline_ms)
			return NULL;
		struct pollfd fds[] = { { collector->exit_fd, POLLIN },
					{ backend ? backend->wake_fd(collector->state) : -1,
					  POLLIN } };
		interrupted = poll(fds, TD_COUNT(fds),
				   (int)TD_MIN(deadline_ms - now_ms, SERVICE_PERIOD_MS)) < 0;
	}
}

void td_collector_signal(struct td_collector *collector, int signal)
{
	td_child_signal(&collector->command, signal);
}

bool td_collector_is_stopped(const struct td_collector *collector)
{
	return td_child_is_stopped(&collector->command);
}

bool td_collector_wait_status(const struct td_collector *collector, int *ret)
{
	return td_child_wait_status(&collector->command, ret);
}

struct td_signal_name td_signal_name(int signal)
{
	struct td_signal_name name;
	if (sigabbrev_np(signal))
		snprintf(name.text, sizeof(name.text), "SIG%s", sigabbrev_np(signal));
	else
		snprintf(name.text, sizeof(name.text), "SIG%d", signal);
	return name;
}

struct td_error *td_collector_list(struct td_collector *collector,
				   struct td_collect_sources *sources)
{
	sources->list.count = 0;
	return collector->backend->list(collector->state, sources);
}

struct td_error *td_collector_read(struct td_collector *collector, bool is_cpu, uint64_t id,
				   enum td_data_kind kind, uint64_t offset, uint64_t size,
				   struct td_writer *out)
{
	return collector->backend->read(collector->state, is_cpu, id, kind, offset, size, out);
}

struct td_error *td_collector_add_thread(struct td_collector *collector,
					 const struct td_thread_request *thread)
{
	return collector->backend->add_thread(collector->state, thread);
}

struct td_error *td_collector_stop(struct td_collector *collector, uint64_t tid)
{
	return collector->backend ? collector->backend->stop(collector->state, tid) : NULL;
}

void td_collector_keep_memory(struct td_collector *collector)
{
	if (collector->backend && collector->backend->keep_memory)
		collector->backend->keep_memory(collector->state);
}

static struct td_error *note_ending(const struct td_collector *collector,
				    struct td_recording *recording)
{
	int status = 0;
	if (!td_collector_wait_status(collector, &status))
		return NULL;
	recording->has_exit_status = WIFEXITED(status);
	if (WIFEXITED(status)) {
		recording->exit_status = WEXITSTATUS(status);
		return NULL;
	}
	TD_TRY_ALLOC(recording->signal, strdup(td_signal_name(WTERMSIG(status)).text));
	return NULL;
}

static struct td_error *describe_recording(const struct td_collector *collector,
					   struct td_recording *recording)
{
	TD_TRY_ALLOC(recording->backend, strdup(collector->backend->name));
	char host[HOST_NAME_MAX + 1] = "";
	if (gethostname(host, sizeof(host) - 1) == 0)
		TD_TRY_ALLOC(recording->host, strdup(host));
	td_vec_each (word, &collector->described.command) {
		TD_TRY(td_vec_push(&recording->command, NULL));
		TD_TRY_ALLOC(*td_vec_last(&recording->command), strdup(*word));
	}
	if (collector->described.directory)
		TD_TRY_ALLOC(recording->directory, strdup(collector->described.directory));
	recording->has_schedule_seed = collector->settings.schedule_seed;
	recording->schedule_seed = collector->settings.schedule_seed;
	return note_ending(collector, recording);
}

struct td_error *td_collector_snapshot(struct td_collector *collector, const char *folder,
				       struct td_bundle *ret)
{
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	TD_TRY(describe_recording(collector, &bundle.recording));
	TD_TRY(collector->backend->service(collector->state));
	TD_TRY(collector->backend->snapshot(collector->state, folder, &bundle));
	TD_TRY(td_output_keeper_attach(&collector->output, folder, collector->backend->name_writer,
				       collector->state, &bundle));
	// A process that was attached to may live in a container.
	TD_TRY(td_modules_locate(&bundle, folder, collector->command.pid ? 0 : collector->pid));
	*ret = bundle;
	bundle = (struct td_bundle){ 0 };
	return NULL;
}
