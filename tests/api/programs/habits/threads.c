#include "habits.h"

#include <linux/sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/rseq.h>

static atomic_long count;
static pthread_mutex_t mutex;

void greet(void)
{
	char name[16];
	prctl(PR_GET_NAME, name);
	printf("%s, leader %d\n", name, getpid() == gettid());
}

static void *add(void *unused)
{
	static __thread long own;
	for (int i = 0; i < 2000; i++) {
		pthread_mutex_lock(&mutex);
		count += ++own;
		pthread_mutex_unlock(&mutex);
	}
	return NULL;
}

HABIT(many_threads)
{
	pthread_t threads[40];
	for (int i = 0; i < 40; i++)
		threads[i] = start(add, NULL);
	for (int i = 0; i < 40; i++)
		pthread_join(threads[i], NULL);
	SHOW(count);
}

static void *lock(void *unused)
{
	return (void *)(long)pthread_mutex_lock(&mutex);
}

HABIT(robust_mutexes)
{
	pthread_mutexattr_t robust;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &robust);
	pthread_join(start(lock, NULL), NULL);
	SHOW(lock(NULL));
}

static void say(void *text)
{
	puts(text);
}

static void *wait_for_cancel(void *is_busy)
{
	pthread_cleanup_push(say, "cleaned up");
	if (is_busy)
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (count = 1;;)
		if (!is_busy)
			pause();
	pthread_cleanup_pop(0);
}

HABIT(cancellation)
{
	for (long is_busy = 0; is_busy < 2; is_busy++) {
		void *result;
		count = 0;
		pthread_t thread = start(wait_for_cancel, (void *)is_busy);
		while (!count)
			usleep(1000);
		pthread_cancel(thread);
		pthread_join(thread, &result);
		SHOW(result);
	}
}

static void *outlive(void *leader)
{
	pthread_join((pthread_t)leader, NULL);
	exit(6);
}

HABIT(the_leader_ends_first)
{
	start(outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

HABIT(exit_while_threads_wait)
{
	start(wait_for_cancel, NULL);
	TRY(setuid(getuid())); // glibc has each thread do it, by a signal
	exit(7);
}

HABIT(exec_from_a_thread)
{
	start(wait_for_cancel, NULL);
	pthread_join(start(become, "greet"), NULL);
}

void show_arguments(void)
{
	puts(arguments[0]);
}

HABIT(exec_by_descriptor)
{
	char *command[] = { "other", "show_arguments", NULL };
	int program = open(arguments[0], O_RDONLY | O_CLOEXEC),
	    copy = memfd_create("copy", MFD_CLOEXEC);
	char bytes[4096];
	for (long size; (size = read(program, bytes, sizeof(bytes))) > 0;)
		write(copy, bytes, size);
	IN_CHILD(fexecve(program, command, environ));
	IN_CHILD(fexecve(open(arguments[0], O_PATH), command, environ));
	IN_CHILD(fexecve(copy, command, environ));
	IN_CHILD(execveat(open("/bin", O_PATH), "echo", command, environ, 0));
	IN_CHILD(execv("/proc/self/exe", command));
}

HABIT(execs_that_fail)
{
	char *command[] = { "x", NULL }, *huge = memset(calloc(1, 1 << 20), 'x', (1 << 20) - 1);
	TRY(execv("/nowhere", command));
	TRY(execv("/", command));
	TRY(execv("/etc/passwd", command));
	TRY(execv((char *)8, command));
	TRY(execv("/bin/true", (char **)8));
	TRY(execv("/bin/true", (char *[]){ (char *)8, NULL }));
	TRY(execl("/bin/true", huge, NULL));
	TRY(execveat(99, "true", command, environ, 0));
	TRY(execveat(AT_FDCWD, "/bin/true", command, environ, 1));
	int busy = open("busy", O_WRONLY | O_CREAT | O_TRUNC, 0755);
	write(busy, "text\n", 5);
	TRY(execv("busy", command));
	close(busy);
	TRY(execv("busy", command));
	SHOW(dup(0));
}

HABIT(vfork_shares_memory)
{
	for (int i = 0; i < 2; i++) {
		pid_t child = vfork();
		if (!child) {
			count++;
			signal(SIGUSR1, SIG_IGN);
			if (i)
				become("greet");
			_exit(5);
		}
		reap(child);
		SHOW(count);
		SHOW(signal(SIGUSR1, SIG_DFL));
	}
}

HABIT(spawning)
{
	pid_t child;
	char *command[] = { "echo", "spawned", NULL };
	SHOW(posix_spawn(&child, "/nowhere", NULL, NULL, command, environ));
	if (!posix_spawnp(&child, "echo", NULL, NULL, command, environ))
		reap(child);
	SHOW(system("echo one | tr a-z A-Z; exit 3"));
}

static int cloned(void *unused)
{
	return ++count;
}

HABIT(clones_of_all_sorts)
{
	static char stack[1 << 16];
	const int sorts[] = { 0,
			      SIGCHLD,
			      CLONE_VM,
			      CLONE_VM | CLONE_VFORK,
			      CLONE_VFORK,
			      CLONE_FILES,
			      CLONE_VM | CLONE_SIGHAND | CLONE_FS | CLONE_FILES | CLONE_UNTRACED };
	for (int i = 0; i < sizeof(sorts) / sizeof(*sorts); i++)
		reap(clone(cloned, stack + sizeof(stack), sorts[i], NULL));
	TRY(clone(cloned, stack + sizeof(stack), CLONE_THREAD, NULL));
}

HABIT(clone3_with_a_pidfd)
{
	int pidfd = -1;
	struct clone_args request = { .flags = CLONE_PIDFD | CLONE_CLEAR_SIGHAND,
				      .pidfd = (long)&pidfd,
				      .exit_signal = SIGCHLD };
	TRY(syscall(SYS_clone3, 8, sizeof(request)));
	TRY(syscall(SYS_clone3, &request, 8));
	signal(SIGUSR1, exit);
	pid_t child = syscall(SYS_clone3, &request, sizeof(request));
	if (!child)
		_exit(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
	reap(child);
	SHOW(pidfd);
}

HABIT(a_subreaper_gets_only_its_own)
{
	TRY(prctl(PR_SET_CHILD_SUBREAPER, 1));
	TRY(waitpid(-1, NULL, __WALL));
	IN_CHILD(if (!fork()) {
		usleep(10000);
		_exit(8);
	});
	reap(-1);
	TRY(waitpid(-1, NULL, __WALL));
}

HABIT(namespaces)
{
	TRY(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS));
	SHOW(getuid());
	IN_CHILD(SHOW(getpid() == 1); pthread_join(start(add, NULL), NULL); become("greet"));
}

static ucontext_t contexts[2];

static void coroutine(void)
{
	for (int i = 0; i < 100; i++, swapcontext(&contexts[1], &contexts[0]))
		count += i;
}

static void dive(jmp_buf out, int depth)
{
	if (!depth)
		longjmp(out, 1);
	dive(out, depth - 1);
	count = 0;
}

HABIT(coroutines_and_longjmp)
{
	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = malloc(16384), .ss_size = 16384 };
	makecontext(&contexts[1], coroutine, 0);
	for (volatile int i = 0; i < 100; i++) {
		jmp_buf out;
		swapcontext(&contexts[0], &contexts[1]);
		if (!setjmp(out))
			dive(out, i);
	}
	SHOW(count);
}

static struct rseq *own_rseq(void)
{
	return (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

HABIT(rseq_is_registered)
{
	cpu_set_t one = { 0 };
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	SHOW(__rseq_size);
	SHOW(CPU_ISSET(own_rseq()->cpu_id, &one));
}

// The section waits for a signal, which must send it to its abort handler.
HABIT(a_signal_aborts_an_rseq_section)
{
	if (!__rseq_size)
		return;
	handle(SIGALRM, getpid, 0);
	alarm_in(1000, 1000);
	long left = 1L << 30;
	__asm__ volatile(
		".pushsection .data; .balign 32; 3: .quad 0, 1f, 2f - 1f, 4f; .popsection\n"
		"lea 3b(%%rip), %%rax; mov %%rax, %1\n"
		"1: dec %0; jnz 1b\n"
		"2: jmp 4f; .long %c2; 4:"
		: "+r"(left), "=m"(own_rseq()->rseq_cs)
		: "i"(RSEQ_SIG)
		: "rax");
	SHOW(left > 0);
}
