// The pool and its calls, against real processes that run fake_worker.c.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/worker/client/calls.h"
#include "store/worker/client/process.h"
#include "store/worker/protocol/channel.h"
#include "store/worker/protocol/messages.h"
#include "tests/unit/kit/check.h"
#include "tests/unit/kit/fake_worker.h"

#define PATIENCE_MS 20000

static struct td_error *open_blob(void *context, const char *key, int *ret_fd)
{
	(void)context;
	if (strcmp(key, FAKE_DIGEST) != 0)
		return td_error_new(TD_NOT_FOUND, "no such blob");
	*ret_fd = memfd_create("blob", MFD_CLOEXEC);
	return td_write_all(*ret_fd, "42", 2);
}

static void open_pool(struct td_caller *caller, uint64_t wait_ms, uint64_t timeout_ms)
{
	td_pool_close(caller->pool);
	*caller = (struct td_caller){ .blobs = { open_blob }, .client_fd = -1 };
	struct td_pool_options options = {
		.purpose = "tests",
		.timeout_flag = "--test-timeout",
		.timeout_code = TD_INTERNAL,
		.max_workers = 3,
		.max_idle = 2,
		.wait_ms = wait_ms,
		.memory_bytes = 64 << 20,
		.timeout_ms = timeout_ms,
	};
	assert_ok(td_pool_open(&options, &caller->pool));
}

static int set_up(void **state)
{
	static struct td_caller caller;
	open_pool(&caller, 0, PATIENCE_MS);
	*state = &caller;
	return 0;
}

// Fails if a worker is left, alive or dead.
static int tear_down(void **state)
{
	struct td_caller *caller = *state;
	td_pool_close(TD_TAKE(caller->pool));
	return waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD ? 0 : -1;
}

static struct td_digest index_of(char trace)
{
	struct td_digest index = { FAKE_DIGEST };
	index.hex[0] = trace;
	return index;
}

static struct td_error *start(const struct td_caller *caller, char trace, const char *name,
			      struct td_answer **ret)
{
	return td_call_query(caller, &(struct td_query_call){ index_of(trace), .name = name }, ret);
}

// Reads to the end. The bytes must be those of fake_byte().
static struct td_error *drain(struct td_answer *reply, uint64_t *ret_count)
{
	uint8_t buffer[50000];
	*ret_count = 0;
	for (size_t size = 1; size;) {
		TD_TRY(td_answer_read(reply, buffer, sizeof(buffer), &size));
		for (size_t i = 0; i < size; i++)
			if (buffer[i] != fake_byte((*ret_count)++))
				return td_error_new(TD_INVALID, "wrong byte");
	}
	return NULL;
}

static struct td_error *run(const struct td_caller *caller, const char *name)
{
	TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
	TD_TRY(start(caller, '0', name, &reply));
	return drain(reply, &(uint64_t){ 0 });
}

// An empty reply counts as 0.
static int ask_number(const struct td_caller *caller, char trace, const char *name)
{
	TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
	assert_ok(start(caller, trace, name, &reply));
	struct td_bytes bytes = { 0 };
	assert_true(td_answer_whole(reply, &bytes));
	int number = 0;
	for (size_t i = 0; i < bytes.size; i++)
		number = number * 10 + bytes.data[i] - '0';
	return number;
}

// A reply that keeps its worker busy until it is read.
static struct td_answer *hold(const struct td_caller *caller, char trace)
{
	struct td_answer *reply = NULL;
	assert_ok(start(caller, trace, "bytes 2000000", &reply));
	return reply;
}

static void finish(struct td_answer *reply)
{
	assert_ok(drain(reply, &(uint64_t){ 0 }));
	td_answer_free(reply);
}

static bool exists(pid_t pid)
{
	return kill(pid, 0) == 0;
}

static void replies_arrive_intact(void **state)
{
	static const struct {
		const char *name;
		uint64_t count;
		bool whole;
	} cases[] = {
		{ "bytes 0", 0, true },		  { "bytes 65536", 65536, true },
		{ "bytes 262144", 262144, true }, { "bytes 262145", 262145, false },
		{ "bytes 1", 1, true },		  { "bytes 5000000", 5000000, false },
	};
	pid_t pid = ask_number(*state, '0', "pid");
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
		assert_ok(start(*state, '0', cases[i].name, &reply));
		assert_int_equal(td_answer_whole(reply, &(struct td_bytes){ 0 }), cases[i].whole);
		uint64_t count;
		assert_ok(drain(reply, &count));
		assert_int_equal(count, cases[i].count);
	}
	assert_int_equal(ask_number(*state, '0', "pid"), pid);
}

static void an_early_error_comes_first_and_spares_the_worker(void **state)
{
	pid_t pid = ask_number(*state, '0', "pid");
	struct td_answer *reply = NULL;
	assert_fails(start(*state, '0', "fail 100000", &reply), TD_BAD_ARGUMENT, "as asked");
	assert_int_equal(ask_number(*state, '0', "pid"), pid);
}

static void a_reply_that_is_cut_short_never_ends_well(void **state)
{
	assert_fails(run(*state, "fail 2000000"), TD_BAD_ARGUMENT, "as asked");
	TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
	assert_ok(start(*state, '0', "crash 2000000", &reply));
	assert_fails(drain(reply, &(uint64_t){ 0 }), TD_INTERNAL, "crashed (SIGABRT)");
	assert_fails(drain(reply, &(uint64_t){ 0 }), TD_INTERNAL, "failed already");
}

static void assert_ends_its_worker(void **state, const char *name, const char *reason)
{
	pid_t pid = ask_number(*state, '0', "pid");
	assert_fails(run(*state, name), TD_INTERNAL, reason);
	assert_false(exists(pid));
}

static void a_faulty_worker_fails_one_call(void **state)
{
	assert_ends_its_worker(state, "crash", "crashed (SIGABRT)");
	static const int types[] = { TD_REQUEST_UPLOAD, TD_MESSAGE_OPEN, TD_MESSAGE_DATA,
				     TD_MESSAGE_FAILED, 200 };
	for (size_t i = 0; i < TD_COUNT(types); i++) {
		char name[32];
		snprintf(name, sizeof(name), "packet %d", types[i]);
		assert_ends_its_worker(state, name, "malformed");
	}
}

static void a_hang_meets_the_time_limit(void **state)
{
	open_pool(*state, 0, 50);
	assert_fails(run(*state, "hang"), TD_INTERNAL, "time limit of 0.05 s");
}

static void memory_is_limited(void **state)
{
	if (TD_SANITIZED)
		skip();
	assert_fails(run(*state, "eat"), TD_NO_MEMORY, "its limit is 64");
	assert_ok(run(*state, "bytes 1"));
}

static void a_client_that_hangs_up_ends_the_worker(void **state)
{
	struct td_caller caller = *(struct td_caller *)*state;
	int ends[2];
	assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), errno);
	caller.client_fd = ends[0];
	// A pipelined request is no hang-up.
	assert_ok(td_write_all(ends[1], "GET", 3));
	pid_t pid = ask_number(&caller, '0', "pid");
	close(ends[1]);
	assert_fails(run(&caller, "hang"), TD_UNAVAILABLE, "hung up");
	assert_false(exists(pid));
	close(ends[0]);
}

static void an_unread_reply_ends_the_worker(void **state)
{
	pid_t pid = ask_number(*state, '0', "pid");
	td_answer_free(hold(*state, '0'));
	assert_false(exists(pid));
}

static void a_worker_that_died_idle_is_replaced(void **state)
{
	pid_t pid = ask_number(*state, '0', "pid");
	kill(pid, SIGTERM);
	assert_int_equal(ask_number(*state, '0', "pid"), pid);
	kill(pid, SIGKILL);
	waitid(P_PID, (id_t)pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	assert_int_not_equal(ask_number(*state, '0', "pid"), pid);
}

static void blobs_come_by_descriptor(void **state)
{
	assert_int_equal(ask_number(*state, '0', "blob " FAKE_DIGEST), 42);
	assert_fails(run(*state, "blob trace.json"), TD_INVALID, "not the name of a stored file");
	assert_fails(run(*state, "blob ffffffffffffffffffffffffffffffff"
				 "ffffffffffffffffffffffffffffffff"),
		     TD_NOT_FOUND, "no such blob");
}

static void secrets_stay_in_the_daemon(void **state)
{
	setenv("POOL_TEST_SECRET", "7", true);
	assert_int_equal(ask_number(*state, '0', "getenv POOL_TEST_SECRET"), 0);
}

static void the_pool_is_bounded(void **state)
{
	struct td_answer *held[] = { hold(*state, 'a'), hold(*state, 'b'), hold(*state, 'c') };
	assert_fails(run(*state, "bytes 20000000"), TD_UNAVAILABLE, "too many long replies");
	assert_ok(run(*state, "bytes 2000000"));
	assert_ok(run(*state, "bytes 1"));
	for (size_t i = 0; i < TD_COUNT(held); i++)
		finish(held[i]);
	// The last two were idle workers too many, so their traces go to the last one used.
	pid_t pid = ask_number(*state, 'a', "pid");
	assert_int_equal(ask_number(*state, 'c', "pid"), pid);
}

static void a_query_goes_where_its_trace_is_open(void **state)
{
	const struct td_caller *caller = *state;
	struct td_answer *first = hold(caller, 'a');
	pid_t b = ask_number(caller, 'b', "pid");
	finish(first);
	assert_int_equal(ask_number(caller, 'b', "pid"), b);
	pid_t a = ask_number(caller, 'a', "pid");
	assert_int_not_equal(a, b);

	struct td_digest deleted = index_of('b');
	td_pool_forget(caller->pool, &deleted);
	assert_false(exists(b));
	assert_true(exists(a));

	first = hold(caller, 'a');
	deleted = index_of('a');
	td_pool_forget(caller->pool, &deleted);
	finish(first);
	assert_false(exists(a));
}

static void the_least_recent_trace_gives_up_its_slot(void **state)
{
	for (int i = 0; i < TD_TRACE_SLOTS; i++)
		assert_int_equal(ask_number(*state, (char)('0' + i), "slot"), i);
	assert_int_equal(ask_number(*state, '0', "slot"), 0);
	assert_int_equal(ask_number(*state, 'f', "slot"), 1);
}

static void every_trace_of_a_query_gets_its_own_slot(void **state)
{
	struct td_query_call query = { .index = index_of('0'), .name = "slot against" };
	for (; query.against_count < TD_MAX_AGAINST; query.against_count++) {
		query.against[query.against_count] =
			index_of("0123456789abcdef"[query.against_count]);
		query.against[query.against_count].hex[1] = query.index.hex[1] == '0' ? '1' : '0';
	}
	TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
	assert_ok(td_call_query(*state, &query, &reply));
	struct td_bytes text;
	assert_true(td_answer_whole(reply, &text));
	assert_int_equal(text.size, 2);
	assert_memory_equal(text.data, "17", 2);
	// Later queries keep to the slots that stay open.
	assert_in_range(ask_number(*state, 'f', "slot"), 0, TD_TRACE_SLOTS - 1);
}

static void so_does_one_that_is_named_twice(void **state)
{
	const struct td_query_call query = { .index = index_of('0'),
					     .against = { index_of('0') },
					     .against_count = 1,
					     .name = "slot against" };
	for (unsigned round = 0; round < 2; round++) {
		TD_CLEANUP(td_answer_freep) struct td_answer *reply = NULL;
		assert_ok(td_call_query(*state, &query, &reply));
		struct td_bytes text;
		assert_true(td_answer_whole(reply, &text));
		assert_memory_equal(text.data, "2", 1);
	}
}

static void *run_many(void *caller)
{
	for (int i = 0; i < 20; i++)
		TD_TRY(run(caller, "bytes 300000"));
	return NULL;
}

static void *run_hang(void *caller)
{
	return run(caller, "hang");
}

static struct td_error *join(pthread_t thread)
{
	void *err;
	assert_int_equal(pthread_join(thread, &err), 0);
	return err;
}

static void threads_take_turns_and_workers_outlive_them(void **state)
{
	open_pool(*state, PATIENCE_MS, PATIENCE_MS);
	pthread_t threads[8];
	for (size_t i = 0; i < TD_COUNT(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_many, *state), 0);
	for (size_t i = 0; i < TD_COUNT(threads); i++)
		assert_ok(join(threads[i]));
	siginfo_t ended = { 0 };
	assert_return_code(waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT), errno);
	assert_int_equal(ended.si_pid, 0);
}

static void an_interrupt_ends_calls_and_waits(void **state)
{
	struct td_caller *caller = *state;
	open_pool(caller, PATIENCE_MS, PATIENCE_MS);
	pthread_t threads[5];
	for (size_t i = 0; i < TD_COUNT(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_hang, caller), 0);
	// Any moment must do, but the likely one is with every call under way.
	usleep(50000);
	td_pool_interrupt(caller->pool);
	for (size_t i = 0; i < TD_COUNT(threads); i++)
		assert_fails(join(threads[i]), TD_UNAVAILABLE, "shutting down");
}

static void a_busy_worker_dies_with_the_daemon(void **state)
{
	int ends[2];
	assert_return_code(pipe2(ends, O_CLOEXEC), errno);
	pid_t daemon = fork(), pid = 0;
	if (daemon == 0) {
		pid = ask_number(*state, '0', "pid");
		assert_ok(td_write_all(ends[1], &pid, sizeof(pid)));
		_exit(run(*state, "hang") != NULL);
	}
	close(ends[1]);
	assert_ok(td_read_all(ends[0], &pid, sizeof(pid), &(size_t){ 0 }));
	close(ends[0]);
	TD_AUTO_CLOSE int worker_fd = pidfd_open(pid, 0);
	usleep(50000);
	td_process_stop(daemon);
	if (worker_fd < 0)
		skip();
	assert_int_equal(poll(&(struct pollfd){ worker_fd, POLLIN }, 1, PATIENCE_MS), 1);
}

static struct td_error *upload_into(const struct td_caller *caller, int spool_fd, char first,
				    size_t size, struct td_upload_facts *ret)
{
	TD_AUTO_FREE char *body = NULL;
	TD_TRY_ALLOC(body, calloc(1, size));
	body[0] = first;
	TD_CLEANUP(td_upload_call_freep) struct td_upload_call *call = NULL;
	TD_TRY(td_call_upload(caller, spool_fd, &(struct td_upload_options){ 0 }, &call));
	TD_TRY(td_error_wrap(td_upload_call_write(call, body, size), "writing"));
	return td_upload_call_finish(call, ret);
}

static struct td_error *upload(const struct td_caller *caller, char first, size_t size,
			       struct td_upload_facts *ret)
{
	char path[] = "/tmp/pool_test.XXXXXX";
	assert_non_null(mkdtemp(path));
	TD_AUTO_CLOSE int spool_fd = open(path, O_DIRECTORY | O_CLOEXEC);
	struct td_error *err = upload_into(caller, spool_fd, first, size, ret);
	unlinkat(spool_fd, FAKE_DIGEST, 0);
	rmdir(path);
	return err;
}

static void an_upload_is_measured_by_the_daemon(void **state)
{
	TD_CLEANUP(td_upload_facts_deinit) struct td_upload_facts facts = { 0 };
	assert_ok(upload(*state, 's', 3000001, &facts));
	assert_int_equal(facts.files.count, 1);
	assert_int_equal(facts.files.items[0].size_bytes, 3000000);
	assert_int_equal(facts.streams.items[1].size_bytes, 3000000);
}

static void an_upload_fails_as_soon_as_its_worker_does(void **state)
{
	struct td_upload_facts facts;
	assert_fails(upload(*state, 'r', 3000000, &facts), TD_UNRECOGNISED, "writing: as asked");
	assert_fails(upload(*state, 'r', 1, &facts), TD_UNRECOGNISED, "as asked");
	assert_fails(upload(*state, 'c', 3000000, &facts), TD_INTERNAL, "SIGABRT");
	assert_fails(upload(*state, 'm', 1, &facts), TD_INTERNAL, "malformed");
	open_pool(*state, 0, 50);
	assert_fails(upload(*state, 'h', 3000000, &facts), TD_INTERNAL, "time limit");
}

#define POOL_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "worker"))
		return fake_worker_main();
	signal(SIGPIPE, SIG_IGN);
	const struct CMUnitTest tests[] = {
		POOL_TEST(replies_arrive_intact),
		POOL_TEST(an_early_error_comes_first_and_spares_the_worker),
		POOL_TEST(a_reply_that_is_cut_short_never_ends_well),
		POOL_TEST(a_faulty_worker_fails_one_call),
		POOL_TEST(a_hang_meets_the_time_limit),
		POOL_TEST(memory_is_limited),
		POOL_TEST(a_client_that_hangs_up_ends_the_worker),
		POOL_TEST(an_unread_reply_ends_the_worker),
		POOL_TEST(a_worker_that_died_idle_is_replaced),
		POOL_TEST(blobs_come_by_descriptor),
		POOL_TEST(secrets_stay_in_the_daemon),
		POOL_TEST(the_pool_is_bounded),
		POOL_TEST(a_query_goes_where_its_trace_is_open),
		POOL_TEST(the_least_recent_trace_gives_up_its_slot),
		POOL_TEST(every_trace_of_a_query_gets_its_own_slot),
		POOL_TEST(so_does_one_that_is_named_twice),
		POOL_TEST(threads_take_turns_and_workers_outlive_them),
		POOL_TEST(an_interrupt_ends_calls_and_waits),
		POOL_TEST(a_busy_worker_dies_with_the_daemon),
		POOL_TEST(an_upload_is_measured_by_the_daemon),
		POOL_TEST(an_upload_fails_as_soon_as_its_worker_does),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
