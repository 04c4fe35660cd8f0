#include "collector/translator/runtime/syscalls/exec.h"

#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/shm.h>

#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/program.h"
#include "collector/translator/runtime/syscalls/rlimits.h"
#include "collector/translator/runtime/syscalls/self.h"

uint32_t td_segment;

struct request {
	struct td_system_call *call;
	uint64_t *arguments; // its path, argv and envp
	char path[PATH_MAX]; // as the kernel would name it to the new program
	const char *file;    // by which we open it
	int open_flags;
	bool is_command; // nothing has run in this address space
};

void td_report_untraced(struct td_guest_thread *thread, const char *path, const char *what,
			const char *why)
{
	char text[512], *end = text + sizeof(text);
	char *at = td_append(td_append(text, end, "'"), end - 128, path);
	at = td_append(td_append(td_append(at, end, "' "), end, what), end, why);
	td_stream_send(thread, TD_MESSAGE_UNTRACED, text, (size_t)(at - text) + 1, NULL, 0);
}

void td_exec_report(struct td_guest_thread *thread, const char *path, const char *refusal)
{
	td_report_untraced(thread, path, "ran untraced, with all that it started: ", refusal);
}

static long call_kernel(struct td_guest_thread *thread, struct td_system_call *call)
{
	td_stream_flush(thread);
	td_signals_expose(thread, true);
	long result = td_pass(thread, call);
	td_signals_expose(thread, false);
	return result;
}

static long run_untraced(struct td_guest_thread *thread, struct request *request,
			 const char *refusal)
{
	if (!refusal)
		return call_kernel(thread, request->call);
	td_exec_report(thread, request->path, refusal);
	td_rlimits_lower();
	long result = call_kernel(thread, request->call);
	td_rlimits_raise();
	return result;
}

// The interpreter's words, the script's path, and the arguments after the first. Returns 0 if
// those cannot be read.
static uint64_t script_arguments(struct td_guest_thread *thread, const struct request *request,
				 const struct td_next_program *program)
{
	uint64_t argv = request->arguments[1], count = 0;
	for (uint64_t word = argv; word; count += word != 0)
		if (!td_peek(&word, argv + 8 * count, sizeof(word)))
			return 0;
	size_t rest = count ? count - 1 : 0;
	thread->temporary_size = (program->word_count + rest + 2) * sizeof(char *);
	const char **words = thread->temporary = td_allocate(thread->temporary_size);
	if (!words)
		return 0;
	for (size_t i = program->word_count; i--;)
		*words++ = program->words[i];
	*words++ = request->path;
	return td_peek(words, argv + 8, rest * sizeof(*words)) ? (uintptr_t)thread->temporary : 0;
}

static long run_translated(struct td_guest_thread *thread, const struct request *request,
			   const struct td_next_program *program)
{
	struct td_slot *slot = thread->output.slot;
	slot->next_program.process = thread->process;
	slot->next_program.space = request->is_command ? td_space : 0;
	td_append(slot->next_program.path, slot->next_program.path + PATH_MAX, request->path);
	char runtime[PATH_MAX];
	td_runtime_path(td_recorder,
			(struct td_runtime_start){ td_segment,
						   (uint32_t)(slot - td_recorder->slots),
						   (uint32_t)program->fd },
			runtime);
	// It stays the same call, for a seccomp filter's sake.
	struct td_system_call call = *request->call;
	uint64_t *arguments = call.arguments + (request->arguments - request->call->arguments);
	arguments[0] = (uintptr_t)runtime;
	arguments[3] = 0;
	if (program->word_count)
		arguments[1] = script_arguments(thread, request, program);
	long result = program->word_count && !arguments[1] ? -EFAULT : call_kernel(thread, &call);
	if (thread->temporary)
		td_sys(SYS_munmap, TD_TAKE(thread->temporary), thread->temporary_size);
	return result;
}

static const char *find_obstacle(const struct td_guest_thread *thread)
{
	struct shmid_ds segment;
	if (!thread->output.slot || td_recorder_has_gone())
		return "the recording had no room for it";
	if (thread->is_ptraced)
		return "it is being debugged";
	// Capabilities that let another user see the segment now are lost in the exec.
	long user = td_sys(SYS_geteuid);
	if (td_sys(SYS_shmctl, td_segment, IPC_STAT, &segment) ||
	    (user && user != segment.shm_perm.uid))
		return "it runs as another user, or in another IPC namespace";
	return NULL;
}

static long run(struct td_guest_thread *thread, struct request *request, const char *refusal)
{
	struct td_next_program program;
	td_program_open(request->file, request->open_flags, &program);
	if (program.error && request->file == request->path)
		return program.error;
	if (program.fd < 0)
		return run_untraced(thread, request, program.refusal);
	refusal = refusal ?: find_obstacle(thread);
	long result = refusal ? 0 : run_translated(thread, request, &program);
	td_sys(SYS_close, program.fd);
	if (result == -ENOENT || result == -EACCES || result == -ENOTDIR)
		refusal = "the translator cannot be reached from its root folder or its sandbox";
	return refusal ? run_untraced(thread, request, refusal) : result;
}

// The kernel names a file by the descriptor that it is found from.
static void name_by_descriptor(struct request *request, int fd, const char *path)
{
	char *end = request->path + PATH_MAX;
	char *at = td_append_number(td_append(request->path, end, "/dev/fd/"), end, (uint64_t)fd);
	if (*path)
		td_append(td_append(at, end, "/"), end, path);
}

long td_exec(struct td_guest_thread *thread, struct td_system_call *call)
{
	bool has_folder = call->number == SYS_execveat;
	int dir_fd = has_folder ? (int)call->arguments[0] : AT_FDCWD;
	int flags = has_folder ? (int)call->arguments[4] : 0;
	struct request request = { call, call->arguments + has_folder,
				   .open_flags = flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0 };
	char path[PATH_MAX];
	if (!td_peek_text(path, request.arguments[0], sizeof(path)) ||
	    flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) || (!*path && !(flags & AT_EMPTY_PATH)))
		return call_kernel(thread, call);
	const char *own = td_self_resolve(thread, dir_fd, path);
	request.file = own ?: request.path;
	if (own)
		request.arguments[0] = (uintptr_t)own;
	if (dir_fd == AT_FDCWD || *path == '/') {
		td_append(request.path, request.path + PATH_MAX, path);
	} else {
		name_by_descriptor(&request, dir_fd, path);
		// /dev/fd may be missing, and then the kernel has the last word.
		char *end = path + sizeof(path);
		td_append(td_append(path, end, "/proc/self"), end, request.path + strlen("/dev"));
		request.file = own ?: path;
	}
	return run(thread, &request, NULL);
}

long td_exec_command(struct td_guest_thread *thread, uint64_t argv, uint64_t envp,
		     const char *refusal)
{
	struct td_system_call call = { SYS_execve,
				       { (uintptr_t)td_recorder->command_path, argv, envp } };
	struct request request = { &call, call.arguments, .is_command = true };
	td_append(request.path, request.path + PATH_MAX, td_recorder->command_path);
	request.file = request.path;
	return run(thread, &request, refusal);
}
