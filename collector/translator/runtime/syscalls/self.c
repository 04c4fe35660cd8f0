#include "collector/translator/runtime/syscalls/self.h"

#include <fcntl.h>

#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/syscalls/memory.h"

// A longer one is no such link, and need not be read.
#define MAX_LINK_BYTES 128

char td_self_path[PATH_MAX];

void td_self_init(int fd)
{
	td_path_of(fd, td_self_path);
}

static const char *program_of(const struct td_guest_thread *thread, const char *path)
{
	uint32_t pid = 0;
	for (const char *digit = td_after(path, "/proc/"); digit && *digit >= '0' && *digit <= '9';
	     digit++)
		pid = pid * 10 + (uint32_t)(*digit - '0');
	for (uint32_t i = 0; pid && pid != thread->pid && i < td_recorder->slots_used; i++) {
		const struct td_slot *slot = &td_recorder->slots[i];
		if (slot->state == TD_SLOT_TAKEN && slot->pid == pid && slot->tid == pid)
			return slot->program;
	}
	return td_self_path;
}

const char *td_self_resolve(const struct td_guest_thread *thread, int dir_fd, const char *path)
{
	if (!td_is_same_text(td_last_component(path), "exe"))
		return NULL;
	char target[PATH_MAX];
	td_read_link(dir_fd, path, target);
	return td_after(td_last_component(target), TD_RUNTIME_FILE) ? program_of(thread, path) :
								      NULL;
}

long td_readlink(struct td_guest_thread *thread, struct td_system_call *call)
{
	bool has_folder = call->number == SYS_readlinkat;
	const uint64_t *arguments = call->arguments + has_folder;
	char path[MAX_LINK_BYTES];
	const char *program = NULL;
	if (td_peek_text(path, arguments[0], sizeof(path)) && (int)arguments[2] > 0)
		program = td_self_resolve(thread, has_folder ? (int)call->arguments[0] : AT_FDCWD,
					  path);
	if (!program)
		return td_pass(thread, call);
	size_t length = strlen(program);
	length = TD_MIN(length, (uint32_t)arguments[2]);
	return td_poke(arguments[1], program, length) ? (long)length : -EFAULT;
}

// Those of openat2() are the first member of a struct.
static uint64_t open_flags(const struct td_system_call *call)
{
	uint64_t flags = call->arguments[call->number == SYS_open ? 1 : 2];
	if (call->number == SYS_openat2)
		td_peek(&flags, flags, sizeof(flags));
	return flags;
}

long td_follow_path(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t *arguments = call->arguments;
	bool has_folder = call->number != SYS_open && call->number != SYS_stat;
	bool opens = call->number == SYS_open || call->number == SYS_openat ||
		     call->number == SYS_openat2;
	bool stops_at_link = opens ? open_flags(call) & O_NOFOLLOW :
			     call->number == SYS_newfstatat ?
				     arguments[3] & AT_SYMLINK_NOFOLLOW :
				     has_folder && arguments[2] & AT_SYMLINK_NOFOLLOW;
	char path[MAX_LINK_BYTES];
	if (!arguments[has_folder] || !td_peek_text(path, arguments[has_folder], sizeof(path)))
		return td_pass(thread, call);
	const char *program =
		stops_at_link ?
			NULL :
			td_self_resolve(thread, has_folder ? (int)arguments[0] : AT_FDCWD, path);
	if (program)
		arguments[has_folder] = (uintptr_t)program;
	// Some mocking libraries patch code this way, and no protection stops them.
	if (opens && open_flags(call) & O_ACCMODE && td_after(path, "/proc/") &&
	    td_is_same_text(td_last_component(path), "mem")) {
		td_lock(thread);
		td_memory_distrust();
		td_unlock();
	}
	return td_pass(thread, call);
}
