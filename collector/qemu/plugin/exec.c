#include "collector/qemu/plugin/exec.h"

#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/qemu/plugin/flow.h"
#include "collector/qemu/plugin/process.h"

// Above what the kernel accepts, for one string and for all together.
#define MAX_STRING_BYTES (33 * TD_PAGE_BYTES)
#define MAX_LIST_BYTES (8u << 20)

static struct td_error *unreadable(void)
{
	return td_error_new(TD_INVALID, "its arguments cannot be read");
}

static struct td_error *read_string(uint64_t address, struct td_words *words)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, malloc(MAX_STRING_BYTES + TD_PAGE_BYTES));
	for (size_t size = 0, part; size < MAX_STRING_BYTES; size += part) {
		part = TD_PAGE_BYTES - (address + size) % TD_PAGE_BYTES;
		if (!td_guest_read(address + size, text + size, part))
			break;
		if (memchr(text + size, '\0', part))
			return td_words_add(words, "%s", text);
	}
	return unreadable();
}

static struct td_error *read_list(uint64_t address, struct td_words *words)
{
	TD_TRY(td_vec_reserve(&words->list, 1));
	words->list.items[0] = NULL;
	for (size_t bytes = 0; address; address += td_guest.bits / 8) {
		uint64_t string;
		if (bytes > MAX_LIST_BYTES || !td_guest_read_word(address, &string))
			return unreadable();
		if (!string)
			break;
		TD_TRY(read_string(string, words));
		bytes += strlen(*td_vec_last(&words->list)) + sizeof(string);
	}
	return NULL;
}

// To the kernel, these are QEMU.
static bool is_own_program(const char *path)
{
	char by_pid[32];
	snprintf(by_pid, sizeof(by_pid), "/proc/%d/exe", getpid());
	return !strcmp(path, "/proc/self/exe") || !strcmp(path, by_pid);
}

// The process may have changed its user, its root or its namespaces.
static struct td_error *check_reach(void)
{
	char plugin[2 * PATH_MAX];
	snprintf(plugin, sizeof(plugin), "%s/" TD_PLUGIN_FILE,
		 td_guest.shared->paths.plugin_folder);
	struct shmid_ds status;
	if (shmctl(td_guest.plugin_arguments.segment, IPC_STAT, &status) < 0 ||
	    access(plugin, R_OK) < 0 || getuid() != geteuid() || getgid() != getegid())
		return td_error_new(TD_FORBIDDEN, "the process changed its user or its namespaces");
	return NULL;
}

static struct td_error *replace_process(const char *path, uint64_t argv_address,
					uint64_t envp_address)
{
	TD_CLEANUP(td_program_deinit) struct td_program program = { 0 };
	TD_TRY(td_emulated_program_find(&program, NULL,
					is_own_program(path) ? td_guest.path : path));
	TD_TRY(check_reach());
	TD_CLEANUP(td_words_deinit) struct td_words argv = { 0 };
	TD_CLEANUP(td_words_deinit) struct td_words envp = { 0 };
	TD_TRY(read_list(argv_address, &argv));
	TD_TRY(read_list(envp_address, &envp));

	const struct td_ring *ring = td_flow_ring();
	const struct td_plugin_arguments plugin_arguments = {
		.segment = td_guest.plugin_arguments.segment,
		.ring = ring ? (int)(ring - td_guest.shared->rings) : TD_MAX_RINGS,
		.name = td_base_name(path),
	};
	TD_CLEANUP(td_invocation_deinit) struct td_invocation command = { 0 };
	TD_TRY(td_invocation_init(&command, &td_guest.shared->paths, &plugin_arguments, &program,
				  argv.list.items, envp.list.items));
	execve(command.argv.list.items[0], command.argv.list.items, command.envp.list.items);
	return td_error_os("cannot start QEMU");
}

struct td_note *td_exec_follow(uint64_t path, uint64_t argv, uint64_t envp)
{
	if (td_guest.shared->is_closed)
		return NULL;
	TD_CLEANUP(td_words_deinit) struct td_words name = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = read_string(path, &name);
	if (!err)
		err = replace_process(name.list.items[0], argv, envp);
	// A search of PATH tries many that do not exist.
	if (name.list.count && access(name.list.items[0], F_OK) < 0)
		return NULL;
	TD_AUTO_FREE char *text =
		td_format("%s ran outside the emulator, and is not traced: %s",
			  name.list.count ? name.list.items[0] : "a program", err->message);
	return td_guest_note(&(struct td_note){ .kind = TD_NOTE_UNTRACED }, text ?: err->message);
}
