#include "trace/replay/outcome/wait_kinds.h"

#include <fnmatch.h>

#define PATTERNS(...) ((const char *const[]){ __VA_ARGS__, NULL })

// The patterns are those of libc, C++, Rust and Go, in that order.
static const struct {
	const char *name, *phrase;
	const char *const *patterns;
} kinds[] = {
	[TD_WAIT_SPIN] = { "spin", "spins" },
	[TD_WAIT_RUNNING] = { "running", "was running", PATTERNS("sched_yield") },
	[TD_WAIT_MUTEX] = { "mutex", "waits for a lock",
			    PATTERNS("pthread_mutex_*lock", "pthread_rwlock_*lock", "pthread_once",
				     "mtx_*lock", "flock", "lockf*", "cxa_guard_acquire",
				     "*Mutex*::lock*", "*RwLock*::read*", "*RwLock*::write*",
				     "sync.(?*Mutex).*Lock") },
	[TD_WAIT_CONDITION] = { "condition", "waits on a condition",
				PATTERNS("pthread_cond_*wait", "pthread_barrier_wait", "cnd_*wait",
					 "sem_*wait", "std::condition_variable*::wait*",
					 "std::*futex*wait_until*", "*Condvar*::wait*",
					 "*Barrier*::wait", "std::thread::*park",
					 "sync.(?Cond).Wait") },
	[TD_WAIT_SEND] = { "send", "waits to send on a channel",
			   PATTERNS("*Sender*::send", "runtime.chansend*") },
	[TD_WAIT_RECEIVE] = { "receive", "waits to receive from a channel",
			      PATTERNS("*Receiver*::recv*", "runtime.chanrecv*") },
	[TD_WAIT_SELECT] = { "select", "waits in a select", PATTERNS("runtime.selectgo") },
	[TD_WAIT_READ] = { "read", "waits for input",
			   PATTERNS("read", "readv", "read_nocancel", "pread*", "recv*", "accept*",
				    "poll", "ppoll", "select", "pselect", "epoll_*wait*",
				    "internal/poll.(?FD).Read*", "internal/poll.(?FD).Accept") },
	[TD_WAIT_WRITE] = { "write", "waits to write",
			    PATTERNS("write", "writev", "send", "sendto", "sendmsg",
				     "internal/poll.(?FD).Write*") },
	[TD_WAIT_SLEEP] = { "sleep", "sleeps",
			    PATTERNS("sleep", "usleep", "*nanosleep", "pause", "sigsuspend",
				     "time.Sleep", "runtime.block") },
	[TD_WAIT_JOIN] = { "join", "waits for others to end",
			   PATTERNS("pthread_*join*", "thrd_join", "wait", "wait[34]", "waitpid",
				    "waitid", "std::thread::join", "std::thread::*scope",
				    "*JoinHandle*::join", "sync.(?WaitGroup).Wait",
				    "testing.(?[TM]).Run", "os.(?Process).Wait") },
	[TD_WAIT_OTHER] = { "other", "waits" },
};

const char *td_wait_kind_name(enum td_wait_kind kind)
{
	return kinds[kind].name;
}

const char *td_wait_kind_phrase(enum td_wait_kind kind)
{
	return kinds[kind].phrase;
}

static enum td_wait_kind kind_of_function(const char *name)
{
	// With its debug information, glibc has names such as __GI___poll.
	if (strncmp(name, "__GI_", strlen("__GI_")) == 0)
		name += strlen("__GI_");
	name += strspn(name, "_");
	for (enum td_wait_kind kind = 0; kind < TD_WAIT_OTHER; kind++)
		for (const char *const *each = kinds[kind].patterns; each && *each; each++)
			if (fnmatch(*each, name, 0) == 0)
				return kind;
	return TD_WAIT_OTHER;
}

// The outermost tells best: a channel may be made of a condition, and that of a lock.
enum td_wait_kind td_wait_kind_of(const struct td_backtrace_frame *frames, size_t count,
				  const char **ret_function)
{
	while (count--) {
		const char *function = frames[count].function;
		enum td_wait_kind kind = function ? kind_of_function(function) : TD_WAIT_OTHER;
		if (kind != TD_WAIT_OTHER) {
			*ret_function = function;
			return kind;
		}
	}
	return TD_WAIT_OTHER;
}
