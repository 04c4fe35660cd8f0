#include "collector/qemu/installation.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/child.h"
#include "collector/qemu/invocation.h"
#include "collector/software/installation.h"

// Leaves `ret` empty if there is none.
static void find_qemu(const char *name, char *ret)
{
	TD_AUTO_FREE char *path = NULL;
	td_error_free(td_program_search(NULL, name, &path));
	// The command may change its folder, and must not supply its own emulator.
	if (path && *path == '/')
		snprintf(ret, PATH_MAX, "%s", path);
	else
		snprintf(ret, PATH_MAX, "/usr/bin/%s", name);
	if (access(ret, X_OK) < 0)
		*ret = '\0';
}

static struct td_error *find_plugin(char *ret_folder)
{
	TD_TRY(td_find_own_file(TD_PLUGIN_FILE, ret_folder));
	if (strpbrk(ret_folder, ":;"))
		return td_error_new(TD_UNAVAILABLE,
				    "the plugin cannot be loaded from '%s': move tracedepot "
				    "to a path without ':' and ';'",
				    ret_folder);
	return NULL;
}

struct td_error *td_emulator_locate(struct td_emulator_paths *ret)
{
	find_qemu("qemu-x86_64", ret->qemu_64);
	find_qemu("qemu-i386", ret->qemu_32);
	if (!*ret->qemu_64)
		return td_error_new(TD_UNAVAILABLE,
				    "qemu-x86_64 is missing: install the package qemu-user");
	return find_plugin(ret->plugin_folder);
}

static struct td_error *run_silently(const struct td_invocation *command, int *ret_status)
{
	char *const *argv = command->argv.list.items;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	pid_t pid = 0;
	errno = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ?:
			posix_spawn(&pid, argv[0], &actions, NULL, argv, command->envp.list.items);
	struct td_error *err = errno ? td_error_os("cannot run '%s'", argv[0]) : NULL;
	posix_spawn_file_actions_destroy(&actions);
	// If SIGCHLD is ignored there is no status, and the caller's stands.
	if (!err)
		TEMP_FAILURE_RETRY(waitpid(pid, ret_status, 0));
	return err;
}

struct td_error *td_emulator_probe(void)
{
	struct td_emulator_paths paths;
	TD_TRY(td_emulator_locate(&paths));
	const struct td_plugin_arguments plugin_arguments = { TD_PROBE_SEGMENT, TD_NO_RING,
							      "probe" };
	const struct td_program nothing = { .path = "/dev/null" };
	char *const none[] = { NULL };
	TD_CLEANUP(td_invocation_deinit) struct td_invocation command = { 0 };
	TD_TRY(td_invocation_init(&command, &paths, &plugin_arguments, &nothing, none, none));
	int status = W_EXITCODE(TD_PROBE_STATUS, 0);
	TD_TRY(run_silently(&command, &status));
	if (status == W_EXITCODE(TD_PROBE_STATUS, 0))
		return NULL;
	return td_error_new(TD_UNAVAILABLE,
			    "%s does not load " TD_PLUGIN_FILE
			    ": it takes QEMU 7.2 with plugins, as "
			    "in Debian 12's qemu-user, and the plugin of this release",
			    paths.qemu_64);
}
