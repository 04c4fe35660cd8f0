#include "collector/software/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_UNTRACED_WARNINGS 20
#define THREAD_NAME_BYTES 15

struct td_snapshot td_snapshot_begin(const char *folder, struct td_bundle *bundle,
				     uint64_t command_pid, bool has_time)
{
	bundle->mode = TD_PER_THREAD;
	// The packets have no errata. This is Tiger Lake, which libipt knows and has few for.
	bundle->cpu_info = (struct td_cpu_info){ .is_intel = true, .family = 6, .model = 0x8c };
	if (has_time)
		bundle->clock = (struct td_clock){ .time_mult = 1 };
	return (struct td_snapshot){ .folder = folder,
				     .bundle = bundle,
				     .command_pid = command_pid };
}

void td_snapshot_deinit(struct td_snapshot *snapshot)
{
	td_map_free(&snapshot->processes);
	td_map_free(&snapshot->warned);
}

struct td_error *td_snapshot_write(const char *path, const void *data, size_t size)
{
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd < 0)
		return td_error_os("cannot create '%s'", path);
	TD_TRY(td_error_wrap(td_write_all(fd, data, size), "%s", path));
	return close(td_take_fd(&fd)) < 0 ? td_error_os("cannot write '%s'", path) : NULL;
}

struct td_process *td_snapshot_process(const struct td_snapshot *snapshot, uint64_t pid)
{
	uint32_t index = td_map_get(&snapshot->processes, pid);
	return index == TD_NONE ? NULL : &snapshot->bundle->processes.items[index];
}

static struct td_error *add_process(struct td_snapshot *snapshot,
				    const struct td_recorded_thread *thread,
				    struct td_process **ret)
{
	struct td_bundle *bundle = snapshot->bundle;
	TD_TRY(td_map_put(&snapshot->processes, thread->pid, (uint32_t)bundle->processes.count));
	TD_TRY(td_vec_resize(&bundle->processes, bundle->processes.count + 1));
	*ret = td_vec_last(&bundle->processes);
	(*ret)->pid = thread->pid;
	TD_TRY_ALLOC((*ret)->triple,
		     td_format("%s-unknown-linux-gnu", thread->is_32_bit ? "i386" : "x86_64"));
	return NULL;
}

static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
	       signal == SIGFPE || signal == SIGTRAP;
}

static void note_ending(struct td_snapshot *snapshot, const struct td_recorded_thread *thread)
{
	if (!thread->ending_tsc)
		return;
	if (thread->pid == snapshot->command_pid && !snapshot->own.fatal_signal)
		snapshot->own = *thread;
	if (is_crash(thread->fatal_signal) && thread->ending_tsc > snapshot->crashed.ending_tsc)
		snapshot->crashed = *thread;
}

struct td_error *td_snapshot_add_thread(struct td_snapshot *snapshot,
					const struct td_recorded_thread *thread,
					const char **ret_path)
{
	struct td_process *process = td_snapshot_process(snapshot, thread->pid);
	if (!process)
		TD_TRY(add_process(snapshot, thread, &process));
	TD_TRY(td_vec_push(&process->threads, (struct td_thread){ .tid = thread->tid }));
	struct td_thread *added = td_vec_last(&process->threads);
	TD_TRY_ALLOC(added->name, strndup(thread->name, THREAD_NAME_BYTES));
	TD_TRY_ALLOC(added->stream.file,
		     td_format("%s/%" PRIu64 ".intelpt_trace", snapshot->folder, thread->tid));
	added->stream.has_wrapped = thread->has_wrapped;
	note_ending(snapshot, thread);
	*ret_path = added->stream.file;
	return NULL;
}

struct td_error *td_snapshot_add_exec(struct td_process *process, uint64_t tsc)
{
	td_vec_each (mapping, &process->space.mappings)
		mapping->until_tsc = mapping->until_tsc ?: tsc;
	return td_vec_push(&process->exec_tscs, tsc);
}

struct td_error *td_snapshot_warn_untraced(struct td_snapshot *snapshot, const char *text)
{
	uint64_t hash = td_map_hash(text, strlen(text));
	if (td_map_get(&snapshot->warned, hash) != TD_NONE ||
	    snapshot->warned.count == MAX_UNTRACED_WARNINGS)
		return NULL;
	TD_TRY(td_map_put(&snapshot->warned, hash, 0));
	return td_warn(&snapshot->bundle->warnings, "untraced-exec", "%s", text);
}

struct td_error *td_snapshot_warn_script(struct td_bundle *bundle, const struct td_program *program)
{
	const struct td_words *script = &program->script_words;
	if (!script->list.count)
		return NULL;
	return td_warn(&bundle->warnings, "script",
		       "'%s' is a script: the trace is of its interpreter, %s, and of the "
		       "programs that it starts",
		       script->list.items[0], *td_vec_last(&script->list));
}

// The thread that ended the command. But a shell or a test runner only passes a failure on, so if
// the command exited, the child that crashed last comes first.
static void blame(const struct td_snapshot *snapshot)
{
	struct td_recording *recording = &snapshot->bundle->recording;
	if (!recording->signal && !recording->exit_status)
		return;
	recording->failing_tid = snapshot->crashed.tid && !recording->signal ?
					 snapshot->crashed.tid :
					 snapshot->own.tid;
	recording->has_failing_tid = recording->failing_tid;
}

struct td_error *td_snapshot_finish(struct td_snapshot *snapshot, const struct td_code_files *files)
{
	if (!snapshot->bundle->processes.count)
		return td_error_new(TD_CONFLICT, "the command has run no instruction");
	blame(snapshot);
	return td_code_files_describe(files, snapshot->folder, snapshot->bundle);
}
