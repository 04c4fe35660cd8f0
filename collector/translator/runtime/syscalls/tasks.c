// The beginnings and ends of threads and processes.
#include <linux/sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/schedule.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

static uint64_t flags_of(const struct td_system_call *call)
{
	uint64_t flags = 0;
	if (call->number == SYS_clone3)
		td_peek(&flags, call->arguments[0], sizeof(flags));
	return call->number == SYS_clone ? (uint32_t)call->arguments[0] :
	       call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK :
					   flags;
}

static void inherit(struct td_guest_thread *child, const struct td_guest_thread *parent,
		    uint64_t flags)
{
	td_copy_bytes(child->registers, parent->registers, sizeof(child->registers));
	child->flags = parent->flags;
	child->pc = parent->pc;
	child->gs_base = parent->gs_base;
	child->process = parent->process;
	child->blocked_faults = parent->blocked_faults;
	child->is_vforked = flags & CLONE_VFORK;
	if (flags & CLONE_VFORK)
		child->alternate_stack = parent->alternate_stack;
	if (flags & CLONE_SIGHAND)
		child->actions = parent->actions;
	else
		td_copy_bytes(child->actions, parent->actions, sizeof(child->own_actions));
}

// The parent held the lock, so all that threads share is whole.
static uint32_t take_over_copy(struct td_guest_thread *thread)
{
	for (struct td_guest_thread *other = td_threads; other; other = other->next)
		other->is_free = other != thread;
	if (thread->actions != thread->own_actions)
		td_copy_bytes(thread->own_actions, thread->actions, sizeof(thread->own_actions));
	thread->actions = thread->own_actions;
	thread->is_vforked = thread->is_ptraced = false;
	thread->held_faults = 0;
	// The recorder is told again of what this process runs of it.
	if (td_cache.has_changeable_code)
		td_cache_drop(0, UINT64_MAX, TD_DROP_CHANGEABLE);
	uint32_t parent_space = td_space;
	td_space = ++td_recorder->last_space;
	td_unlock();
	return parent_space;
}

void td_thread_begin(struct td_guest_thread *thread, uint64_t stack)
{
	uint64_t flags = thread->birth.flags;
	td_thread_adopt(thread);
	thread->registers[TD_RAX] = 0;
	thread->registers[TD_RSP] = stack;
	thread->registers[TD_RCX] = thread->pc;
	thread->registers[TD_R11] = thread->flags;
	uint32_t parent_space = flags & CLONE_VM ? 0 : take_over_copy(thread);
	if (flags & CLONE_CLEAR_SIGHAND)
		td_signals_reset_handlers(thread);
	td_stream_begin(thread, !(flags & CLONE_THREAD), parent_space);
	if (flags & CLONE_THREAD)
		td_schedule_await_beat();
	td_signals_unblock(thread, thread->birth.mask);
	td_redispatch();
}

static void release_child(struct td_guest_thread *child)
{
	td_unlock_for(child);
	if (child->temporary)
		td_sys(SYS_munmap, child->temporary, child->temporary_size);
	child->is_free = true;
}

static long clone_sharing(struct td_guest_thread *thread, struct td_system_call *call,
			  struct td_birth birth)
{
	uint64_t flags = birth.flags;
	td_lock(thread);
	struct td_guest_thread *child = td_thread_new();
	if (flags & CLONE_THREAD)
		td_schedule_begin();
	td_unlock();
	if (!child)
		return -ENOMEM;
	inherit(child, thread, flags);
	child->birth = birth;
	long result = td_program_clone(call, thread->registers[TD_RSP], child);
	if (result < 0 || flags & CLONE_VFORK)
		release_child(child);
	return result;
}

// The child goes on as this very thread, in its copy of memory.
static long clone_copying(struct td_guest_thread *thread, struct td_system_call *call,
			  struct td_birth birth)
{
	struct td_birth own = thread->birth;
	thread->birth = birth;
	td_lock(thread);
	long result = td_program_clone(call, thread->registers[TD_RSP], thread);
	td_unlock();
	thread->birth = own;
	return result;
}

long td_clone(struct td_guest_thread *thread, struct td_system_call *call)
{
	struct td_birth birth = { flags_of(call) };
	if (!td_signals_block(thread, &birth.mask))
		return -EINTR;
	long result = birth.flags & CLONE_VM ? clone_sharing(thread, call, birth) :
					       clone_copying(thread, call, birth);
	td_signals_unblock(thread, birth.mask);
	return result;
}

long td_exit(struct td_guest_thread *thread, struct td_system_call *call)
{
	if (!td_signals_block(thread, &(uint64_t){ 0 }))
		return -EINTR;
	td_sys(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ UINT64_MAX }, 0, sizeof(uint64_t));
	td_signals_return_held(thread);
	td_stream_end(thread, false, 0);
	// A process's first thread has the actions that the others use.
	bool may_free = thread->birth.flags & CLONE_VM && !thread->is_vforked;
	td_exit_thread((long)call->arguments[0], may_free ? &thread->is_free : NULL);
}

long td_exit_group(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t mask;
	if (!td_signals_block(thread, &mask))
		return -EINTR;
	td_stream_end(thread, true, 0);
	// A seccomp filter may refuse it.
	long result = td_pass(thread, call);
	td_signals_unblock(thread, mask);
	return result;
}

long td_ptrace(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t request = call->arguments[0];
	if (request != PTRACE_ATTACH) {
		long result = td_pass(thread, call);
		thread->is_ptraced |= request == PTRACE_TRACEME && !result;
		return result;
	}
	// LeakSanitizer stops the threads of its own address space. None may stop with the lock.
	td_lock(thread);
	long result = td_pass(thread, call);
	siginfo_t info;
	while (!result && td_sys(SYS_waitid, P_PID, call->arguments[1], &info,
				 WSTOPPED | WEXITED | WNOWAIT | __WALL) == -EINTR)
		continue;
	td_unlock();
	return result;
}
