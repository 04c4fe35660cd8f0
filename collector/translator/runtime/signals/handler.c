#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/signals/pause.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/signals/step.h"
#include "collector/translator/runtime/stream.h"

void td_signal_send_again(const struct td_guest_thread *thread, const siginfo_t *info)
{
	td_sys(SYS_rt_tgsigqueueinfo, thread->pid, td_sys(SYS_gettid), info->si_signo, info);
}

void td_signal_hold(struct td_guest_thread *thread, const siginfo_t *info)
{
	// The recorder asks again.
	if (td_is_pause_request(info))
		return;
	thread->held[info->si_signo] = *info;
	thread->held_faults |= TD_SIGNAL_BIT(info->si_signo);
}

void td_signals_release_held(struct td_guest_thread *thread)
{
	uint64_t due = thread->held_faults & ~thread->blocked_faults;
	if (!due || thread->has_signal)
		return;
	int number = __builtin_ctzll(due) + 1;
	thread->held_faults &= ~TD_SIGNAL_BIT(number);
	td_signal_send_again(thread, &thread->held[number]);
}

static struct td_signal describe(const siginfo_t *info, const struct td_signal_context *context)
{
	const greg_t *values = context->machine.gregs;
	return (struct td_signal){ .info = *info,
				   .mask = context->mask,
				   .trap_number = (uint64_t)values[REG_TRAPNO],
				   .error_code = (uint64_t)values[REG_ERR],
				   .fault_address = (uint64_t)values[REG_CR2] };
}

static bool is_within(uint64_t address, const void *start, const void *end)
{
	return address >= (uintptr_t)start && address < (uintptr_t)end;
}

static bool is_translated(uint64_t address)
{
	return (address >= TD_HOT_START && address < TD_FRAGMENTS_START) ||
	       is_within(address, td_return_unmatched, td_indirect_missed);
}

static void go_to(struct td_signal_context *context, uint64_t address)
{
	context->machine.gregs[REG_RIP] = (greg_t)address;
}

static void set_stepping(struct td_guest_thread *thread, struct td_signal_context *context,
			 bool is_on)
{
	greg_t *flags = &context->machine.gregs[REG_EFL];
	// The program has just set the flag itself. Its step will do, and the flag must stay.
	if (!thread->is_stepping_out && *flags & (greg_t)TD_FLAG_TRAP)
		return;
	if (is_on != thread->is_stepping_out)
		*flags = is_on ? *flags | (greg_t)TD_FLAG_TRAP : *flags & ~(greg_t)TD_FLAG_TRAP;
	thread->is_stepping_out = is_on;
}

// If the thread is at a point, takes the program's state from there.
static bool capture(struct td_guest_thread *thread, struct td_signal_context *context)
{
	uint64_t address = td_context_address(context);
	const struct td_fragment *fragment = td_cache_fragment_at(address);
	const struct td_point *point = td_fragment_point_at(fragment, address);
	if (!point)
		return false;
	set_stepping(thread, context, false);
	td_context_save(context, thread, point->loaded);
	if (point->borrowed != TD_NO_REGISTER)
		thread->registers[point->borrowed] = thread->spill;
	thread->borrowed = TD_NO_REGISTER;
	thread->pc = fragment->start + point->offset;
	td_stream_branches(thread, point->branches);
	return true;
}

static void deliver_kept(struct td_guest_thread *thread, struct td_signal_context *context)
{
	siginfo_t *info = &thread->signal.info;
	// That of `int1` names the next instruction.
	if (td_is_fault(info) && info->si_addr)
		info->si_addr = td_pointer(thread->pc);
	thread->has_signal = false;
	td_signal_deliver(thread, &thread->signal, context);
}

// No other comes meanwhile, but for those that cannot be blocked.
static void keep(struct td_guest_thread *thread, const siginfo_t *info,
		 struct td_signal_context *context)
{
	thread->signal = describe(info, context);
	thread->has_signal = true;
	context->mask = ~TD_FAULT_SIGNALS;
}

// Brings a thread that has a signal closer to where it can take it.
static void hasten(struct td_guest_thread *thread, struct td_signal_context *context)
{
	if (capture(thread, context)) {
		deliver_kept(thread, context);
		return;
	}
	uint64_t address = td_context_address(context);
	set_stepping(thread, context, is_translated(address));
	if (is_within(address, td_resume, td_resume_end))
		td_context_redispatch(context, thread);
	else if (is_within(address, td_syscall_guard, td_syscall_instruction + 1))
		go_to(context, (uintptr_t)td_syscall_put_off);
}

static void deliver_now(struct td_guest_thread *thread, const siginfo_t *info,
			struct td_signal_context *context)
{
	struct td_signal signal = describe(info, context);
	// Some name the instruction.
	if (td_is_fault(info) && info->si_signo != SIGSEGV &&
	    (uintptr_t)info->si_addr == td_context_address(context))
		signal.info.si_addr = td_pointer(thread->pc);
	td_signal_deliver(thread, &signal, context);
}

// It is not the program's, so it is a fault of ours. It comes again, and ends the process.
static void give_up(int number)
{
	static const char message[] = "tracedepot: the translator has crashed\n";
	td_sys(SYS_write, 2, message, sizeof(message) - 1);
	td_sys(SYS_rt_sigaction, number, (&(struct td_action){ 0 }), 0, sizeof(uint64_t));
}

// The program may have the alignment check on, as the JVM does to tell a 386. Our own accesses are
// not all aligned, so such an instruction is stepped with the check off.
static void set_unchecked(struct td_guest_thread *thread, struct td_signal_context *context,
			  bool is_on)
{
	greg_t *flags = &context->machine.gregs[REG_EFL];
	*flags &= ~(greg_t)(TD_FLAG_TRAP | TD_FLAG_ALIGNMENT_CHECK);
	*flags |= is_on || thread->is_stepping_out ? (greg_t)TD_FLAG_TRAP : 0;
	*flags |= is_on ? 0 : (greg_t)TD_FLAG_ALIGNMENT_CHECK;
	thread->is_unchecked = is_on;
}

static bool is_step(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE;
}

static void on_fault(struct td_guest_thread *thread, const siginfo_t *info,
		     struct td_signal_context *context)
{
	uint64_t address = td_context_address(context);
	const struct td_fragment *fragment = td_cache_fragment_at(address);
	if (address == (uintptr_t)td_call_handler) {
		if (thread->has_signal)
			deliver_kept(thread, context);
		else
			td_step_begin(thread, context);
	} else if (is_step(info) && thread->is_stepping_out) {
		hasten(thread, context);
	} else if (capture(thread, context)) {
		// A step that is not ours shows that the program has set the trap flag.
		if (is_step(info))
			td_context_redispatch(context, thread);
		else
			deliver_now(thread, info, context);
	} else if (td_is_trap(info, (uint64_t)context->machine.gregs[REG_TRAPNO])) {
		keep(thread, info, context);
		hasten(thread, context);
	} else if (info->si_signo == SIGBUS && info->si_code == BUS_ADRALN) {
		set_unchecked(thread, context, true);
	} else if (fragment && fragment->on_stale) {
		// Its code has become unreadable.
		go_to(context, fragment->on_stale);
	} else {
		give_up(info->si_signo);
	}
}

static void handle(struct td_guest_thread *thread, const siginfo_t *info,
		   struct td_signal_context *context)
{
	if (thread->is_unchecked) {
		set_unchecked(thread, context, false);
		if (is_step(info) && !thread->is_stepping_out)
			return;
	}
	if (thread->is_stepping_natively) {
		if (td_step_end(thread, info, context))
			deliver_now(thread, info, context);
		else
			td_context_redispatch(context, thread);
	} else if (td_is_fault(info)) {
		on_fault(thread, info, context);
	} else if (thread->has_signal && TD_SIGNAL_BIT(info->si_signo) & TD_FAULT_SIGNALS) {
		td_signal_hold(thread, info);
	} else if (thread->has_signal) {
		// td_signals_unblock() has let it in by mistake.
		context->mask = ~TD_FAULT_SIGNALS;
		td_signal_send_again(thread, info);
	} else {
		keep(thread, info, context);
		hasten(thread, context);
	}
}

// No flag could tell: a signal may come before the handler's first instruction, or after its last.
static bool has_interrupted_handler(const struct td_signal_context *context)
{
	return (uint64_t)context->machine.gregs[REG_RSP] - (uintptr_t)context->stack.ss_sp <
	       context->stack.ss_size;
}

void td_handle_signal(int number, siginfo_t *info, struct td_signal_context *context)
{
	struct td_guest_thread *thread = td_thread_of_stack(&context->stack);
	// The kernel clears the direction flag for a handler, but not the alignment check.
	__asm__ volatile("lea -128(%%rsp), %%rsp; push $2; popfq; lea 128(%%rsp), %%rsp" ::: "cc");
	if (td_is_fault(info) && td_context_address(context) == (uintptr_t)td_copy_instruction) {
		go_to(context, (uintptr_t)td_copy_end);
	} else if (!context->stack.ss_size) {
		// A new thread, which is not ready for it.
		context->mask |= TD_SIGNAL_BIT(number);
		td_sys(SYS_rt_sigqueueinfo, td_sys(SYS_gettid), number, info);
	} else if (!has_interrupted_handler(context)) {
		handle(thread, info, context);
	} else if (td_is_fault(info)) {
		give_up(number);
	} else {
		td_signal_hold(thread, info);
	}
}
