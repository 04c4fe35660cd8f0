#include "service/recording/orphans.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TD_DEFINE_CLEANUP(FILE, fclose)

static struct td_error *list_children(struct td_children *children)
{
	TD_CLEANUP(fclosep) FILE *file = fopen("/proc/thread-self/children", "re");
	TD_AUTO_FREE char *word = NULL;
	for (size_t capacity = 0; file && getdelim(&word, &capacity, ' ', file) > 0;)
		TD_TRY(td_vec_push(&children->pids, (pid_t)strtol(word, NULL, 10)));
	return NULL;
}

struct td_error *td_orphans_adopt(struct td_children *earlier)
{
	TD_TRY(list_children(earlier));
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return NULL;
}

static bool contains(const struct td_children *children, pid_t pid)
{
	td_vec_each (child, &children->pids)
		if (*child == pid)
			return true;
	return false;
}

// The /proc of another pid namespace has other numbers, so the kernel is asked too.
static bool is_our_child(pid_t pid)
{
	siginfo_t info;
	return pid > 0 && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

struct td_error *td_orphans_end(const struct td_children *earlier)
{
	// Each round hands us the next generation.
	for (bool ended_any = true; ended_any;) {
		TD_AUTO_VEC struct td_children children = { 0 };
		TD_TRY(list_children(&children));
		ended_any = false;
		td_vec_each (pid, &children.pids) {
			if (contains(earlier, *pid) || !is_our_child(*pid) ||
			    kill(*pid, SIGKILL) < 0)
				continue;
			TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
			ended_any = true;
		}
	}
	return NULL;
}
