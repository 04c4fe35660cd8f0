#include "collector/translator/installation.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "collector/software/installation.h"

#define MAX_REASON_BYTES 200

static struct td_error *find_zydis(char *ret)
{
	// By name: in a program that is not PIE, the function's address is that of a stub.
	Dl_info library;
	if (!dladdr(dlsym(RTLD_NEXT, "ZydisGetVersion"), &library) ||
	    !realpath(library.dli_fname, ret))
		return td_error_new(TD_UNAVAILABLE,
				    "the translator needs Zydis as a shared library");
	return NULL;
}

static uint64_t find_clock(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!vdso)
		return 0;
	uintptr_t address = (uintptr_t)dlsym(vdso, "__vdso_clock_gettime");
	dlclose(vdso);
	return address ? address - getauxval(AT_SYSINFO_EHDR) : 0;
}

struct td_error *td_translator_share(struct td_shared_segment *segment, uint32_t slot_count)
{
	char folder[PATH_MAX];
	TD_TRY(td_find_own_file(TD_RUNTIME_FILE, folder));
	TD_TRY(td_shared_segment_init(segment, sizeof(struct td_translator_shared),
				      sizeof(struct td_slot), &slot_count));
	struct td_translator_shared *shared = segment->memory;
	shared->version = TD_PROTOCOL_VERSION;
	shared->slot_count = slot_count;
	if (!memccpy(shared->runtime_folder, folder, '\0', sizeof(shared->runtime_folder)))
		return td_error_new(TD_UNAVAILABLE, "the path of " TD_RUNTIME_FILE " is too long");
	shared->clock_offset = find_clock();
	struct stat status;
	if (stat("/proc/self/ns/pid", &status) == 0)
		shared->pid_namespace = status.st_ino;
	return find_zydis(shared->zydis_path);
}

// Returns an errno value.
static int spawn(const char *path, int output_fd, pid_t *ret)
{
	char *const argv[] = { TD_RUNTIME_FILE, NULL }, *const envp[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	int cause = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO)	 ?:
			    posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO) ?:
			    posix_spawn(ret, path, &actions, NULL, argv, envp);
	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

struct td_error *td_translator_probe(void)
{
	TD_CLEANUP(td_shared_segment_deinit) struct td_shared_segment segment = { 0 };
	TD_TRY(td_translator_share(&segment, 1));
	char path[PATH_MAX];
	td_runtime_path(segment.memory,
			(struct td_runtime_start){ (uint32_t)segment.id, TD_START_PROBE }, path);
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return td_error_os("cannot make a pipe");
	TD_AUTO_CLOSE int reading = ends[0], writing = ends[1];
	pid_t pid = 0;
	errno = spawn(path, writing, &pid);
	if (errno)
		return td_error_new(TD_UNAVAILABLE, "cannot run " TD_RUNTIME_FILE ": %m");
	// If SIGCHLD is ignored there is no status, and only what it printed can tell.
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	char reason[MAX_REASON_BYTES] = "";
	if (read(reading, reason, sizeof(reason) - 1) > 0)
		return td_error_new(TD_UNAVAILABLE, "%.*s", (int)strcspn(reason, "\n"), reason);
	if (status)
		return td_error_new(TD_UNAVAILABLE,
				    TD_RUNTIME_FILE
				    " fails here, with %s %d: is it of this release?",
				    WIFEXITED(status) ? "status" : "signal",
				    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	return NULL;
}
