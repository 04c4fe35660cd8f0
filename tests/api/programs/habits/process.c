#include "habits.h"

#include <cpuid.h>
#include <dirent.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/ptrace.h>

static void *compute(void *unused)
{
	char text[64];
	for (int i = 0; i < 3000; i++)
		snprintf(text, sizeof(text), "%g %d", i / 7.0, i);
	puts(text);
	return NULL;
}

void greet(void)
{
	compute(NULL);
}

static void show_file(const char *path, const char *prefix)
{
	char line[4096];
	FILE *file = fopen(path, "r");
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, prefix, strlen(prefix)))
			fputs(line, stdout);
	fclose(file);
}

static long read_file(const char *path, void *ret, size_t size)
{
	int fd = open(path, O_RDONLY);
	long count = read(fd, ret, size);
	close(fd);
	return count;
}

static void show_folder(const char *path, int has_names)
{
	DIR *folder = opendir(path);
	for (struct dirent *entry; (entry = readdir(folder));)
		puts(has_names ? entry->d_name : "one");
	closedir(folder);
}

HABIT(proc_names_the_program)
{
	char own[64], bytes[1 << 16];
	sprintf(own, "/proc/%d/exe", getpid());
	const char *links[] = { "/proc/self/exe", "/proc/thread-self/exe", own };
	for (int i = 0; i < 3; i++) {
		printf("%.*s\n", (int)readlink(links[i], bytes, sizeof(bytes)), bytes);
		SHOW(lseek(open(links[i], O_RDONLY), 0, SEEK_END));
	}
	printf("%.*s\n", (int)readlinkat(open("/proc/self", O_PATH), "exe", bytes, 999), bytes);
	TRY(readlink("/proc/self/exe", bytes, 3));
	puts(realpath("/proc/self/exe", NULL));
	fwrite(bytes, 1, read_file("/proc/self/cmdline", bytes, sizeof(bytes)), stdout);
	fwrite(bytes, 1, read_file("/proc/self/environ", bytes, sizeof(bytes)), stdout);
	show_file("/proc/self/comm", "");
}

HABIT(proc_shows_no_company)
{
	show_folder("/proc/self/fd", 1);
	show_folder("/proc/self/task", 0);
	const char *fields[] = {
		"Threads", "TracerPid", "SigBlk", "SigIgn", "Seccomp", "NoNewPrivs"
	};
	for (int i = 0; i < 6; i++)
		show_file("/proc/self/status", fields[i]);
	show_file("/proc/self/limits", "");
	SHOW(personality(-1));
	SHOW(prctl(PR_GET_DUMPABLE));
}

HABIT(proc_maps_has_the_program_and_its_stack)
{
	char line[4096], modes[8];
	const uintptr_t places[] = { (uintptr_t)greet, (uintptr_t)&arguments, (uintptr_t)line,
				     getauxval(AT_SYSINFO_EHDR), getauxval(AT_BASE) };
	for (int i = 0; i < 5; i++) {
		FILE *maps = fopen("/proc/self/maps", "r");
		for (uintptr_t low, high; fgets(line, sizeof(line), maps);) {
			int name;
			sscanf(line, "%lx-%lx %s %*s %*s %*s %n", &low, &high, modes, &name);
			if (low <= places[i] && places[i] < high)
				printf("%d %s %s\n", i, modes, line + name);
		}
	}
	pthread_attr_t attributes;
	void *low;
	size_t size;
	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &low, &size);
	SHOW(line - (char *)low < size);
}

static int show_object(struct dl_phdr_info *object, size_t size, void *unused)
{
	return puts(object->dlpi_name) < 0;
}

HABIT(the_auxiliary_vector)
{
	char **end = environ;
	while (*end++)
		;
	for (long *entry = (long *)end; *entry; entry += 2) {
		int varies = *entry == AT_SYSINFO_EHDR || *entry == AT_BASE ||
			     *entry == AT_RANDOM || *entry == AT_EXECFN || *entry == AT_PLATFORM;
		printf("%ld %lx\n", *entry, varies ? 0 : entry[1]);
	}
	puts((char *)getauxval(AT_EXECFN));
	dl_iterate_phdr(show_object, NULL);
}

HABIT(the_processor_and_the_clocks)
{
	unsigned a, b, c, d;
	__cpuid_count(7, 0, a, b, c, d);
	printf("%x %x %x\n", b, c, d);
	__cpuid_count(13, 0, a, b, c, d);
	printf("%x %x %x\n", a, b, c);
	struct timespec fast, slow;
	clock_gettime(CLOCK_REALTIME, &fast);
	syscall(SYS_clock_gettime, CLOCK_REALTIME, &slow);
	SHOW(slow.tv_sec - fast.tv_sec < 30UL && time(NULL) - fast.tv_sec + 1 < 30UL);
}

HABIT(the_break_grows_and_shrinks)
{
	char *before = sbrk(0);
	SHOW((char *)sbrk(200 << 20) - before);
	before[(200 << 20) - 1] = 1;
	sbrk(-(200 << 20));
	SHOW((char *)sbrk(0) - before);
}

static long recurse(long depth)
{
	volatile char room[4000];
	room[0] = 1;
	return depth ? recurse(depth - 1) + room[0] : 0;
}

static void limit(int resource, rlim_t most)
{
	struct rlimit limits;
	getrlimit(resource, &limits);
	limits.rlim_cur = most;
	TRY(setrlimit(resource, &limits));
}

void go_deep(void)
{
	SHOW(recurse(10000));
}

HABIT(a_raised_stack_limit)
{
	limit(RLIMIT_STACK, 64 << 20);
	IN_CHILD(go_deep());
	IN_CHILD(become("go_deep"));
	limit(RLIMIT_STACK, RLIM_INFINITY);
	become("go_deep");
}

void allocate(void)
{
	SHOW(!malloc(100 << 20));
	SHOW(!malloc(300 << 20));
	pthread_join(start(compute, NULL), NULL);
}

HABIT(a_limit_on_address_space)
{
	limit(RLIMIT_AS, 256 << 20);
	show_file("/proc/self/limits", "Max cpu");
	IN_CHILD(allocate());
	become("allocate");
}

HABIT(a_limit_on_data)
{
	limit(RLIMIT_DATA, 256 << 20);
	IN_CHILD(allocate());
	become("allocate");
}

HABIT(no_descriptor_is_left)
{
	void *library = dlopen("libm.so.6", RTLD_LAZY);
	limit(RLIMIT_NOFILE, 8);
	while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
		;
	SHOW(((double (*)(double))dlsym(library, "cbrt"))(27.1));
	pthread_join(start(compute, NULL), NULL);
	IN_CHILD(compute(NULL));
	close(7);
	become("greet");
}

HABIT(every_descriptor_is_closed)
{
	IN_CHILD(syscall(SYS_close_range, 0, ~0U, 0); compute(NULL);
		 execl("/bin/sh", "sh", "-c", "test -e /proc/self/fd/0 || exit 5", NULL));
	syscall(SYS_close_range, 3, ~0U, 0);
	pthread_join(start(compute, NULL), NULL);
	SHOW(dup(1));
}

#define RULE(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT(BPF_RET, action)
#define FILTER(otherwise, ...)                                                                     \
	do {                                                                                       \
		struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), __VA_ARGS__, \
					       BPF_STMT(BPF_RET, otherwise) };                     \
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);                                            \
		TRY(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,                                     \
			  &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }));         \
	} while (0)

static void answer(int signal, siginfo_t *info, ucontext_t *context)
{
	greg_t *registers = context->uc_mcontext.gregs;
	printf("call %d, %d %d\n", info->si_syscall,
	       info->si_call_addr == (void *)registers[REG_RIP],
	       registers[REG_RCX] == registers[REG_RIP]);
	registers[REG_RAX] = 1234;
}

HABIT(a_seccomp_filter_that_denies_some_calls)
{
	handle(SIGSYS, answer, SA_SIGINFO);
	FILTER(SECCOMP_RET_ALLOW, RULE(SYS_getppid, SECCOMP_RET_TRAP),
	       RULE(SYS_chdir, SECCOMP_RET_ERRNO | EPERM),
	       RULE(SYS_sync, SECCOMP_RET_KILL_PROCESS));
	TRY(getppid());
	TRY(chdir("/"));
	IN_CHILD(sync());
	become("greet");
}

HABIT(a_seccomp_filter_that_allows_few_calls)
{
	FILTER(SECCOMP_RET_KILL_PROCESS, RULE(SYS_write, SECCOMP_RET_ALLOW),
	       RULE(SYS_exit_group, SECCOMP_RET_ALLOW));
	compute(NULL);
}

HABIT(strict_seccomp)
{
	TRY(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	compute(NULL);
	syscall(SYS_exit, 3);
}

HABIT(a_changed_root_and_user)
{
	TRY(chroot("."));
	TRY(setuid(65534));
	pthread_join(start(compute, NULL), NULL);
	IN_CHILD(compute(NULL));
}

HABIT(protection_keys)
{
	int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
	SHOW(key);
	if (key < 0)
		return;
	char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pkey_mprotect(page, 4096, PROT_READ | PROT_WRITE, key);
	IN_CHILD(*page = 1);
	pkey_set(key, 0);
	handle(SIGUSR1, compute, 0);
	raise(SIGUSR1);
	SHOW(pkey_get(key) + ++*page);
}

HABIT(a_limit_on_a_childs_address_space)
{
	int go[2];
	pipe(go);
	pid_t child = fork();
	if (!child)
		_exit(read(go[0], &(char){ 0 }, 1) + 2 * !malloc(1 << 20) + 4 * !malloc(2L << 30));
	TRY(prlimit(child, RLIMIT_AS, &(struct rlimit){ 1 << 30, 1 << 30 }, NULL));
	write(go[1], "", 1);
	reap(child);
}

HABIT(all_memory_is_locked_within_a_limit)
{
	void *untouched = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char is_resident;
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 });
	setuid(65534);
	TRY(mlockall(MCL_CURRENT));
	mincore(untouched, 1, &is_resident);
	SHOW(is_resident & 1);
	mmap(NULL, 16 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	TRY(mlockall(MCL_CURRENT | MCL_FUTURE));
}

// Valgrind does the first.
HABIT(the_vdso_and_unused_addresses_are_unmapped)
{
	TRY(munmap((void *)getauxval(AT_SYSINFO_EHDR), 4096));
	TRY(munmap((void *)0x60000000, 0x20000000));
}

HABIT(the_time_stamp_counter_is_forbidden)
{
	TRY(prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
}
