#include "habits.h"

#include <execinfo.h>
#include <fenv.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

static volatile long count;
static sigjmp_buf escape;
static int ends[2];

static void note(int signal)
{
	count++;
}

static void leave(int signal, siginfo_t *info)
{
	printf("signal %d, code %d\n", signal, info->si_code);
	siglongjmp(escape, 1);
}

static long blocked(void)
{
	long mask;
	syscall(SYS_rt_sigprocmask, 0, NULL, &mask, 8);
	return mask;
}

static void block(int how, long mask)
{
	syscall(SYS_rt_sigprocmask, how, &mask, NULL, 8);
}

#define BIT(signal) (1UL << ((signal)-1))

void show_dispositions(void)
{
	for (int signal = 1; signal <= 64; signal++) {
		long action[4];
		syscall(SYS_rt_sigaction, signal, NULL, action, 8);
		printf("%d: %d %lx %lx\n", signal, action[0] > 1 ? 2 : (int)action[0], action[1],
		       action[3]);
	}
	sigset_t pending;
	stack_t stack;
	sigpending(&pending);
	sigaltstack(NULL, &stack);
	printf("%lx %lx %d %zu\n", blocked(), *(long *)&pending, stack.ss_flags, stack.ss_size);
}

HABIT(dispositions_across_fork_and_exec)
{
	show_dispositions();
	signal(SIGSEGV, SIG_IGN), signal(SIGTRAP, SIG_IGN), signal(SIGUSR1, SIG_IGN);
	handle(SIGBUS, note, SA_RESTART | SA_NODEFER | 0x400), handle(SIGRTMAX, note, SA_ONSTACK);
	sigaltstack(&(stack_t){ .ss_sp = malloc(65536), .ss_size = 65536 }, NULL);
	block(SIG_BLOCK, BIT(SIGILL) | BIT(SIGUSR2) | BIT(SIGKILL) | BIT(SIGSYS) | BIT(SIGSEGV));
	raise(SIGUSR2), raise(SIGILL), raise(SIGTRAP);
	IN_CHILD(show_dispositions());
	become("show_dispositions");
}

HABIT(bad_arguments)
{
	long action[4] = { 0 };
	TRY(syscall(SYS_rt_sigaction, SIGKILL, action, NULL, 8));
	TRY(syscall(SYS_rt_sigaction, 65, NULL, action, 8));
	TRY(syscall(SYS_rt_sigaction, 0, NULL, action, 8));
	TRY(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 4));
	TRY(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8));
	TRY(syscall(SYS_rt_sigaction, SIGUSR1, NULL, 8, 8));
	TRY(syscall(SYS_rt_sigprocmask, 7, action, NULL, 8));
	TRY(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8));
	TRY(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, 8, 8));
	TRY(syscall(SYS_rt_sigsuspend, 8, 8));
	TRY(syscall(SYS_sigaltstack, 8, NULL));
	TRY(syscall(SYS_sigaltstack, NULL, 8));
	TRY(sigaltstack(&(stack_t){ .ss_sp = action, .ss_size = 1 }, NULL));
	TRY(sigaltstack(&(stack_t){ .ss_flags = 77, .ss_size = 65536 }, NULL));
}

HABIT(every_signal_is_the_programs)
{
	for (int signal = 1; signal <= SIGRTMAX; signal++) {
		if (signal == SIGKILL || signal == SIGSTOP || signal == 32 || signal == 33)
			continue;
		handle(signal, note, 0);
		kill(getpid(), signal);
		SHOW(count);
	}
}

HABIT(default_actions)
{
	const int signals[] = { SIGHUP,	 SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,  SIGBUS, SIGSEGV,
				SIGPIPE, SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGSYS, SIGRTMAX };
	for (int i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		IN_CHILD(raise(signals[i]));
	IN_CHILD(handle(SIGUSR1, note, SA_RESETHAND); raise(SIGUSR1); SHOW(count); raise(SIGUSR1));
	IN_CHILD(signal(SIGSEGV, SIG_IGN); *(volatile int *)0 = 0);
	IN_CHILD(handle(SIGSEGV, note, 0); block(SIG_BLOCK, -1); *(volatile int *)0 = 0);
	IN_CHILD(handle(SIGILL, note, 0); block(SIG_BLOCK, -1); __builtin_trap());
}

HABIT(stop_and_continue)
{
	pid_t child = fork();
	int status;
	if (!child) {
		raise(SIGSTOP);
		_exit(4);
	}
	waitpid(child, &status, WUNTRACED);
	SHOW(status);
	kill(child, SIGCONT);
	reap(child);
}

static void tell(int signal, siginfo_t *info, ucontext_t *context)
{
	printf("%d: code %d, value %d, blocked %lx, before %lx\n", signal, info->si_code,
	       info->si_value.sival_int, blocked(), *(long *)&context->uc_sigmask);
}

HABIT(pending_signals_come_in_order)
{
	block(SIG_BLOCK, -1);
	const int signals[] = { SIGRTMAX, SIGUSR2, SIGRTMIN, SIGRTMAX,
				SIGUSR1,  SIGUSR2, SIGHUP,   SIGRTMIN };
	for (int i = 0; i < 8; i++) {
		handle(signals[i], tell, SA_SIGINFO | (i == 7 ? SA_NODEFER : 0));
		sigqueue(getpid(), signals[i], (union sigval){ i });
	}
	block(SIG_SETMASK, 0);
}

HABIT(a_blocked_sigsegv_waits)
{
	handle(SIGSEGV, tell, SA_SIGINFO);
	block(SIG_BLOCK, BIT(SIGSEGV));
	raise(SIGSEGV);
	TRY(execl("/etc/passwd", "x", NULL));
	block(SIG_SETMASK, 0);
	puts("after");
}

static void add_value(int signal, siginfo_t *info)
{
	if (info->si_value.sival_int != count++)
		_exit(1);
}

HABIT(no_queued_signal_is_lost)
{
	handle(SIGRTMIN, add_value, SA_SIGINFO);
	pid_t parent = getpid(), child = fork();
	if (!child) {
		for (int i = 0; i < 3000; i++)
			while (sigqueue(parent, SIGRTMIN, (union sigval){ i }))
				;
		_exit(0);
	}
	while (count < 3000)
		getppid();
	reap(child);
}

static void wake(int signal)
{
	write(ends[1], "x", 1);
}

// A signal that is put off until after the call would leave it waiting for ever.
HABIT(a_signal_just_before_a_blocking_call)
{
	pipe(ends);
	handle(SIGALRM, wake, SA_RESTART);
	for (int i = 0; i < 3000; i++) {
		alarm_in(1 + i % 12, 0);
		for (volatile int spin = i % 97 * 20; spin--;)
			;
		count += read(ends[0], &(char){ 0 }, 1);
	}
	SHOW(count);
}

static void wake_in_call(int signal, siginfo_t *info, ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	if (registers[REG_RCX] - registers[REG_RIP] > 2UL || registers[REG_RDI] != ends[0])
		return;
	printf("rax %lld, rcx at %lld, r11 %d\n", registers[REG_RAX],
	       registers[REG_RCX] - registers[REG_RIP], registers[REG_R11] == registers[REG_EFL]);
	alarm_in(0, 0);
	wake(signal);
}

HABIT(interrupted_and_restarted_calls)
{
	for (int restart = 0; restart < 2; restart++) {
		pipe(ends);
		handle(SIGALRM, wake_in_call, SA_SIGINFO | restart * SA_RESTART);
		alarm_in(50000, 50000);
		TRY(read(ends[0], &(char){ 0 }, 1));
	}
	handle(SIGALRM, note, SA_RESTART);
	alarm_in(2000, 2000);
	TRY(nanosleep(&(struct timespec){ 30 }, NULL));
	TRY(poll(NULL, 0, -1));
	TRY(pause());
}

HABIT(ignored_signals_interrupt_nothing)
{
	signal(SIGALRM, SIG_IGN);
	alarm_in(500, 500);
	if (!fork())
		_exit(0);
	TRY(poll(NULL, 0, 30));
}

HABIT(calls_that_wait_with_a_mask)
{
	sigset_t during = { BIT(SIGHUP) }, wanted = { BIT(SIGUSR1) };
	handle(SIGUSR1, tell, SA_SIGINFO);
	block(SIG_BLOCK, BIT(SIGUSR1) | BIT(SIGINT));
#define WITH_PENDING(call) raise(SIGUSR1), TRY(call), SHOW(blocked())
	WITH_PENDING(sigsuspend(&during));
	WITH_PENDING(ppoll(NULL, 0, NULL, &during));
	WITH_PENDING(pselect(0, NULL, NULL, NULL, NULL, &during));
	WITH_PENDING(epoll_pwait(epoll_create(1), &(struct epoll_event){ 0 }, 1, -1, &during));
	WITH_PENDING(sigwaitinfo(&wanted, NULL));
	WITH_PENDING(read(signalfd(-1, &wanted, 0), &(struct signalfd_siginfo){ 0 }, 128));
}

static char alternate[1 << 16];

static void on_alternate(int signal, siginfo_t *info, ucontext_t *context)
{
	stack_t now;
	sigaltstack(NULL, &now);
	printf("at %td, flags %x, saved %x %zu\n", (char *)context - alternate, now.ss_flags,
	       context->uc_stack.ss_flags, context->uc_stack.ss_size);
	TRY(sigaltstack(&now, NULL));
	if (signal == SIGUSR1)
		raise(SIGUSR2);
}

HABIT(alternate_stacks)
{
	const int autodisarm = 1U << 31;
	handle(SIGUSR1, on_alternate, SA_SIGINFO | SA_ONSTACK);
	handle(SIGUSR2, on_alternate, SA_SIGINFO | SA_ONSTACK);
	for (int i = 0; i < 2; i++) {
		stack_t stack = { alternate, i * autodisarm, sizeof(alternate) };
		sigaltstack(&stack, NULL);
		raise(SIGUSR1);
		sigaltstack(NULL, &stack);
		SHOW(stack.ss_flags);
	}
}

static long recurse(long depth)
{
	volatile char room[200] = { 1 };
	return depth ? recurse(depth - 1) + room[0] : 0;
}

HABIT(stack_overflow)
{
	handle(SIGSEGV, leave, SA_SIGINFO | SA_ONSTACK);
	IN_CHILD(recurse(-1));
	sigaltstack(&(stack_t){ alternate, 0, sizeof(alternate) }, NULL);
	if (!sigsetjmp(escape, 1))
		recurse(-1);
}

static void edit(int signal, siginfo_t *info, ucontext_t *context)
{
	printf("in the handler: %x, %x\n", __builtin_ia32_stmxcsr(), fegetround());
	printf("saved: %x, flags %lx\n", context->uc_mcontext.fpregs->mxcsr, context->uc_flags);
	context->uc_mcontext.fpregs->mxcsr ^= 0x6000;
	sigaddset(&context->uc_sigmask, SIGTERM);
	errno = 0;
}

HABIT(a_handler_edits_the_mask_and_the_rounding)
{
	fesetround(FE_UPWARD);
	handle(SIGUSR1, edit, SA_SIGINFO);
	raise(SIGUSR1);
	SHOW(__builtin_ia32_stmxcsr());
	SHOW(fegetround());
	SHOW(blocked());
}

static void locate(int signal, siginfo_t *info, ucontext_t *context)
{
	printf("%p %llx %llx\n", info->si_addr, context->uc_mcontext.gregs[REG_RIP],
	       context->uc_mcontext.gregs[REG_TRAPNO]);
	leave(signal, info);
}

HABIT(floating_point_traps)
{
	static volatile double zero;
	static volatile long double long_zero;
	handle(SIGFPE, locate, SA_SIGINFO);
	if (!sigsetjmp(escape, 1))
		feenableexcept(FE_DIVBYZERO), zero = 1 / zero;
	if (!sigsetjmp(escape, 1))
		feenableexcept(FE_INVALID), long_zero = long_zero / long_zero;
}

HABIT(code_that_cannot_be_fetched)
{
	char *code = mmap((void *)0x20000000, 8192, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	handle(SIGSEGV, locate, SA_SIGINFO), handle(SIGBUS, locate, SA_SIGINFO);
	memcpy(code + 4092, "\x90\x90\xb8\x07\0\0\0\xc3", 8);
#define CALL()                     \
	if (!sigsetjmp(escape, 1)) \
	SHOW(((int (*)(void))(code + 4092))())
	CALL();
	mprotect(code, 4096, PROT_READ | PROT_EXEC);
	CALL();
	mprotect(code, 8192, PROT_EXEC);
	CALL();
	mprotect(code + 4096, 4096, PROT_READ);
	CALL();
	munmap(code, 8192);
	CALL();
	mmap(code, 8192, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, memfd_create("empty", 0),
	     0);
	CALL();
}

static void unlock(int signal, siginfo_t *info, ucontext_t *context)
{
	SHOW(context->uc_mcontext.gregs[REG_RCX]);
	mprotect(info->si_addr, 4096, PROT_READ | PROT_WRITE);
}

HABIT(a_fault_in_the_middle_of_a_repeat)
{
	char *pages = mmap(NULL, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *next = pages + 4090;
	long left = 20;
	mprotect(pages + 4096, 4096, PROT_NONE);
	handle(SIGSEGV, unlock, SA_SIGINFO);
	__asm__ volatile("repne scasb" : "+D"(next), "+c"(left) : "a"(1) : "memory");
	SHOW(next - pages);
}

static void walk(int signal)
{
	void *frames[20];
	for (int i = 0, depth = backtrace(frames, 20); i < depth; i++) {
		Dl_info symbol;
		dladdr(frames[i], &symbol);
		printf("%s %tx\n", symbol.dli_fname, (char *)frames[i] - (char *)symbol.dli_fbase);
	}
}

HABIT(a_backtrace_through_a_handler)
{
	handle(SIGUSR1, walk, 0);
	raise(SIGUSR1);
}

HABIT(a_signal_ends_an_empty_loop)
{
	handle(SIGALRM, leave, SA_SIGINFO);
	if (!sigsetjmp(escape, 1))
		for (alarm_in(1000, 0);;)
			;
	if (!sigsetjmp(escape, 1)) {
		alarm_in(1000, 0);
		__asm__ volatile("lea 1f(%%rip), %%rax; 1: jmp *%%rax" ::: "rax");
	}
}

static void check_place(int signal, siginfo_t *info, ucontext_t *context)
{
	Dl_info symbol;
	if (!dladdr((void *)context->uc_mcontext.gregs[REG_RIP], &symbol))
		_exit(1);
	count++;
}

HABIT(signals_in_the_vdso)
{
	handle(SIGALRM, check_place, SA_SIGINFO);
	for (long seen = -1; count < 300;) {
		if (seen != count)
			seen = count, alarm_in(30, 0);
		clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
	}
}

static void *churn(void *unused)
{
	return (void *)recurse(50);
}

HABIT(signals_while_threads_and_children_start)
{
	handle(SIGALRM, note, SA_RESTART);
	alarm_in(300, 300);
	for (int i = 0; i < 30; i++) {
		pthread_join(start(churn, NULL), NULL);
		IN_CHILD(churn(NULL));
		pid_t child = vfork();
		if (!child)
			_exit(i);
		reap(child);
	}
}
