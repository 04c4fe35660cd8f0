#include "collector/translator/runtime/thread.h"

#include <asm/prctl.h>
#include <linux/futex.h>

#include "collector/translator/runtime/switch.h"

// A signal frame takes 12 KiB with AMX, and two may be nested.
#define STACK_BYTES (64 << 10)

struct thread_memory {
	uint8_t signal_stack[STACK_BYTES], stack[STACK_BYTES];
	struct td_guest_thread thread;
};

#define CHECK_OFFSET(member, offset) \
	_Static_assert(offsetof(struct td_guest_thread, member) == (offset), #member)
CHECK_OFFSET(flags, TD_AT_FLAGS);
CHECK_OFFSET(cursor, TD_AT_CURSOR);
CHECK_OFFSET(spill, TD_AT_SPILL);
CHECK_OFFSET(rseq, TD_AT_RSEQ);
CHECK_OFFSET(site, TD_AT_SITE);
CHECK_OFFSET(epoch, TD_AT_EPOCH);
CHECK_OFFSET(return_top, TD_AT_RETURN_TOP);
CHECK_OFFSET(borrowed, TD_AT_BORROWED);
CHECK_OFFSET(has_signal, TD_AT_HAS_SIGNAL);
CHECK_OFFSET(outcome, TD_AT_OUTCOME);
CHECK_OFFSET(target, TD_AT_TARGET);
CHECK_OFFSET(self, TD_AT_SELF);
CHECK_OFFSET(stack, TD_AT_STACK);
CHECK_OFFSET(saved_stack, TD_AT_SAVED_STACK);
CHECK_OFFSET(returns, TD_AT_RETURNS);

struct td_guest_thread *td_threads;

enum { UNLOCKED, LOCKED, CONTENDED };
static _Atomic uint32_t lock_word;
static const struct td_guest_thread *lock_owner;

static struct td_guest_thread *find_or_add(void)
{
	for (struct td_guest_thread *thread = td_threads; thread; thread = thread->next)
		if (thread->is_free)
			return thread;
	struct thread_memory *memory = td_allocate(sizeof(*memory));
	if (!memory)
		return NULL;
	memory->thread.next = td_threads;
	td_threads = &memory->thread;
	return td_threads;
}

struct td_guest_thread *td_thread_new(void)
{
	struct td_guest_thread *thread = find_or_add();
	if (!thread)
		return NULL;
	struct td_guest_thread *next = thread->next;
	td_fill_bytes(thread, 0, offsetof(struct td_guest_thread, own_actions));
	thread->next = next;
	thread->self = thread;
	thread->stack = (uintptr_t)thread;
	thread->returns[0] = (uintptr_t)td_return_unmatched;
	thread->rseq = (uintptr_t)thread->no_rseq;
	thread->borrowed = TD_NO_REGISTER;
	thread->actions = thread->own_actions;
	thread->alternate_stack.ss_flags = SS_DISABLE;
	return thread;
}

void td_thread_adopt(struct td_guest_thread *thread)
{
	td_sys(SYS_arch_prctl, ARCH_SET_GS, thread);
	stack_t stack = { .ss_sp = (uint8_t *)thread - offsetof(struct thread_memory, thread),
			  .ss_size = STACK_BYTES };
	td_sys(SYS_sigaltstack, &stack);
	thread->pid = (uint32_t)td_sys(SYS_getpid);
}

struct td_guest_thread *td_thread_of_stack(const stack_t *stack)
{
	return &((struct thread_memory *)stack->ss_sp)->thread;
}

void td_lock(struct td_guest_thread *thread)
{
	// The owner may be waiting to empty the cache.
	td_thread_leave_cache(thread);
	uint32_t expected = UNLOCKED;
	if (!atomic_compare_exchange_strong(&lock_word, &expected, LOCKED))
		while (atomic_exchange(&lock_word, CONTENDED) != UNLOCKED)
			td_sys(SYS_futex, &lock_word, FUTEX_WAIT_PRIVATE, CONTENDED);
	lock_owner = thread;
}

void td_unlock(void)
{
	lock_owner = NULL;
	if (atomic_exchange(&lock_word, UNLOCKED) == CONTENDED)
		td_sys(SYS_futex, &lock_word, FUTEX_WAKE_PRIVATE, 1);
}

void td_unlock_for(const struct td_guest_thread *thread)
{
	if (lock_owner == thread)
		td_unlock();
}
