// Each case confines a child, and has it reach for files, a socket and a process of the test's own.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/common/disk.h"
#include "store/worker/child/sandbox.h"
#include "tests/unit/kit/check.h"

// In a child, which cannot use cmocka's assertions.
#define EXPECT(condition)                                                 \
	do {                                                              \
		if (!(condition)) {                                       \
			fprintf(stderr, "failed: %s (%m)\n", #condition); \
			_exit(1);                                         \
		}                                                         \
	} while (0)
#define EXPECT_REFUSAL(call) EXPECT((call) < 0 && (errno == EACCES || errno == ENOSYS))

static char root[] = "/tmp/sandbox_test-XXXXXX";
static int root_fd, stage_fd, secret_fd, listen_fd, unconnected_fd;
static struct sockaddr_in address = { AF_INET };
static pid_t parent;

static int set_up(void **state)
{
	(void)state;
	parent = getpid();
	assert_non_null(mkdtemp(root));
	assert_ok(td_disk_open_folder(AT_FDCWD, root, &root_fd));
	assert_ok(td_disk_open_folder(root_fd, "stage", &stage_fd));
	secret_fd = openat(root_fd, "secret", O_RDWR | O_CREAT, 0600);
	assert_int_equal(write(secret_fd, "42", 2), 2);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listen_fd = socket(AF_INET, SOCK_STREAM, 0);
	unconnected_fd = socket(AF_INET, SOCK_STREAM, 0);
	return bind(listen_fd, (struct sockaddr *)&address, sizeof(address)) ||
	       listen(listen_fd, 1) ||
	       getsockname(listen_fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
}

static int tear_down(void **state)
{
	(void)state;
	assert_ok(td_disk_remove(AT_FDCWD, root));
	return 0;
}

static void run_confined(bool is_offered, int folder_fd, void (*attempt)(void))
{
	if (!is_offered)
		skip();
	pid_t child = fork();
	if (!child) {
		EXPECT(!td_sandbox_enter(folder_fd));
		attempt();
		_exit(0);
	}
	int status = -1;
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

static void *make_file(void *unused)
{
	EXPECT(open("new", O_RDWR | O_CREAT | O_TRUNC, 0600) >= 0);
	return unused;
}

static void work(void)
{
	pthread_t thread;
	EXPECT(!pthread_create(&thread, NULL, make_file, NULL) && !pthread_join(thread, NULL));
	EXPECT(!renameat(stage_fd, "new", stage_fd, "renamed") && !unlink("renamed"));
	char *bytes = mmap(NULL, 2, PROT_READ, MAP_PRIVATE, secret_fd, 0);
	EXPECT(bytes != MAP_FAILED && !madvise(bytes, 2, MADV_DONTNEED) && bytes[0] == '4');
}

static void leaves_threads_descriptors_and_the_stage(void **state)
{
	(void)state;
	run_confined(true, stage_fd, work);
}

static void *reach_for_files(void *unused)
{
	EXPECT_REFUSAL(openat(root_fd, "secret", O_RDONLY));
	EXPECT_REFUSAL(openat(stage_fd, "../secret", O_WRONLY | O_TRUNC));
	EXPECT_REFUSAL(openat(root_fd, ".", O_RDONLY));
	EXPECT_REFUSAL(openat(root_fd, "new", O_WRONLY | O_CREAT, 0600));
	EXPECT_REFUSAL(unlinkat(root_fd, "secret", 0));
	EXPECT_REFUSAL(symlinkat("../secret", stage_fd, "link"));
	EXPECT(renameat(root_fd, "secret", stage_fd, "taken") < 0);
	EXPECT(linkat(root_fd, "secret", stage_fd, "taken", 0) < 0);
	return unused;
}

static void reach_for_files_from_a_thread(void)
{
	pthread_t thread;
	EXPECT(!pthread_create(&thread, NULL, reach_for_files, NULL) &&
	       !pthread_join(thread, NULL));
}

static void refuses_other_files(void **state)
{
	(void)state;
	run_confined(td_sandbox_has_landlock(), stage_fd, reach_for_files_from_a_thread);
	run_confined(true, -1, reach_for_files_from_a_thread);
}

static void reach_out(void)
{
	EXPECT_REFUSAL(socket(AF_INET, SOCK_STREAM, 0));
	EXPECT_REFUSAL(socket(AF_UNIX, SOCK_DGRAM, 0));
	EXPECT_REFUSAL(connect(unconnected_fd, (struct sockaddr *)&address, sizeof(address)));
	EXPECT_REFUSAL(syscall(SYS_fork));
	EXPECT_REFUSAL(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	EXPECT_REFUSAL(execl("absent", "absent", NULL));
	EXPECT_REFUSAL(kill(parent, 0));
	EXPECT_REFUSAL(tgkill(parent, parent, 0));
	EXPECT_REFUSAL(fcntl(unconnected_fd, F_SETOWN, parent));
	EXPECT_REFUSAL(ptrace(PTRACE_SEIZE, parent, 0, 0));
	EXPECT_REFUSAL(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
}

static void refuses_the_network_and_other_processes(void **state)
{
	(void)state;
	run_confined(td_sandbox_has_seccomp(), stage_fd, reach_out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaves_threads_descriptors_and_the_stage),
		cmocka_unit_test(refuses_other_files),
		cmocka_unit_test(refuses_the_network_and_other_processes),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
