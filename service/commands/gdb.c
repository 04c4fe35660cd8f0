// tracedepot gdb
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "api/http/listener.h"
#include "base/file.h"
#include "base/text.h"
#include "service/commands/commands.h"
#include "service/gdb/files.h"
#include "service/gdb/moments.h"
#include "service/gdb/stub.h"
#include "service/gdb/values.h"
#include "service/output/print.h"

// GDB gives this to a shell. What it needs comes from the environment, and so needs no quoting.
#define CONNECT \
	"target remote | exec \"$TRACEDEPOT_GDB_SELF\" gdb --stdio -- \"$TRACEDEPOT_GDB_TRACE\""

static struct td_error *export_options(const struct td_arguments *arguments)
{
	TD_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *const pairs[][2] = {
		{ "TRACEDEPOT_GDB_SELF", self },
		{ "TRACEDEPOT_GDB_TRACE", arguments->operands.items[0] },
		{ "TRACEDEPOT_SERVER", td_option_text(arguments, "server") },
		{ "TRACEDEPOT_TOKEN", td_option_text(arguments, "token") },
		{ "TRACEDEPOT_CACERT", td_option_text(arguments, "cacert") },
		{ "TRACEDEPOT_THREAD", td_option_text(arguments, "thread") },
		{ "TRACEDEPOT_AT", td_option_text(arguments, "at") },
	};
	if (!self)
		return td_error_os("cannot find this program");
	for (size_t i = 0; i < TD_COUNT(pairs); i++)
		if (pairs[i][1] && setenv(pairs[i][0], pairs[i][1], true) < 0)
			return td_error_no_memory();
	return NULL;
}

// This process becomes GDB, which starts another for --stdio.
static struct td_error *become_gdb(const struct td_arguments *arguments, const char *script)
{
	TD_TRY(export_options(arguments));
	const char *gdb = td_option_text(arguments, "debugger");
	const char *const ours[] = { gdb, "-quiet", "-ix", script, "-ex", CONNECT };
	TD_AUTO_VEC TD_VEC(const char *) words = { 0 };
	for (size_t i = 0; i < TD_COUNT(ours); i++)
		TD_TRY(td_vec_push(&words, ours[i]));
	for (size_t i = 1; i < arguments->operands.count; i++)
		TD_TRY(td_vec_push(&words, arguments->operands.items[i]));
	TD_TRY(td_vec_push(&words, NULL));
	td_print(stderr,
		 "tracedepot: GDB can run this trace backwards too; 'monitor help' lists more");
	execvp(gdb, (char *const *)words.items);
	return td_error_new(
		TD_CANNOT_RUN,
		"cannot run '%s': %m; install the package gdb, or name it with --debugger", gdb);
}

static struct td_error *serve(struct td_gdb_session *session, int input, int output)
{
	signal(SIGPIPE, SIG_IGN);
	if (session->has_memory)
		TD_TRY(td_gdb_load_kept(session));
	td_gdb_session_move(session, session->process);
	return td_gdb_serve(session, input, output);
}

static struct td_error *serve_socket(struct td_gdb_session *session, struct td_listener *listener,
				     const char *script)
{
	TD_TRY(td_listener_open(listener, "tcp"));
	TD_AUTO_CLOSE int listening = listener->fd;
	td_print(stderr, "tracedepot: before GDB connects, have it run: source %s", script);
	td_print(stdout, "listening on %s", listener->url + strlen("tcp://"));
	fflush(stdout);
	fcntl(listening, F_SETFL, 0);
	TD_AUTO_CLOSE int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0)
		return td_error_os("cannot accept GDB's connection");
	td_closep(&listening);
	return serve(session, fd, fd);
}

static void send_filler(int signal)
{
	(void)signal;
	int former = errno;
	(void)!write(STDOUT_FILENO, " ", 1);
	errno = former;
}

// GDB gives up after a few seconds of silence, and passes over what is no packet.
static void keep_gdb_waiting(bool is_wanted)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = send_filler, .sa_flags = SA_RESTART },
		  NULL);
	struct timeval period = { .tv_usec = is_wanted ? 500000 : 0 };
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

static struct td_error *check_mode(const struct td_arguments *arguments,
				   struct td_listener *listener)
{
	const char *address = td_option_text(arguments, "listen");
	int modes =
		td_option_flag(arguments, "stdio") + td_option_flag(arguments, "setup") + !!address;
	if (modes > 1)
		return td_error_new(TD_BAD_ARGUMENT,
				    "give only one of --stdio, --listen and --setup");
	if (modes && arguments->operands.count > 1)
		return td_error_new(TD_BAD_ARGUMENT, "unexpected argument '%s': no GDB is started",
				    arguments->operands.items[1]);
	if (!address)
		return NULL;
	TD_TRY(td_listener_resolve(address, listener));
	if (!td_listener_is_loopback(listener))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--listen takes a loopback address: whoever connects reads the trace with your token");
	return NULL;
}

static struct td_error *gdb(const struct td_arguments *arguments)
{
	struct td_listener listener = { .fd = -1 };
	TD_TRY(check_mode(arguments, &listener));
	bool uses_stdio = td_option_flag(arguments, "stdio");
	TD_CLEANUP(td_gdb_session_close) struct td_gdb_session session = { 0 };
	keep_gdb_waiting(uses_stdio);
	struct td_error *err = td_gdb_session_open(&session, arguments);
	keep_gdb_waiting(false);
	TD_TRY(err);
	if (uses_stdio)
		return serve(&session, STDIN_FILENO, STDOUT_FILENO);
	TD_AUTO_FREE char *script = NULL;
	TD_TRY_ALLOC(script, td_format("%s/" TD_GDB_SCRIPT, session.folder));
	if (td_option_text(arguments, "listen"))
		return serve_socket(&session, &listener, script);
	if (!td_option_flag(arguments, "setup"))
		return become_gdb(arguments, script);
	puts(script);
	return NULL;
}

static const struct td_option options[] = {
	{ "thread", "TID", "begin in this thread, and not at the failure" },
	{ "at", "INDEX", "begin at this instruction; a negative index counts from the end" },
	{ "debugger", "PROGRAM", "the GDB to start", .fallback = "gdb" },
	{ "stdio", NULL, "start no GDB, but serve one on standard input and output",
	  TD_OPTION_FLAG },
	{ "listen", "ADDRESS", "start no GDB, but serve one on this loopback address or port",
	  .ignores_environment = true },
	{ "setup", NULL, "fetch the files, and print the path of the script for such a GDB",
	  TD_OPTION_FLAG },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_gdb_command = {
	.name = "gdb",
	.operands = "TRACE [-- GDB_ARGUMENT...]",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "Open a trace in GDB, and run it forwards or backwards",
	.details =
		"TRACE is an id, the start of one, or a URL. GDB begins at the failure, or at the\n"
		"moment that a link from the dashboard names. Binaries, debug information and\n"
		"source come from the server. In GDB, 'monitor help' lists what else it can do.\n"
		"\n"
		"  tracedepot gdb 3f2a -- -batch -ex 'break cart.c:17' -ex reverse-continue -ex bt\n",
	.options = options,
	.run = gdb,
};
