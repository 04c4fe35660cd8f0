// A command that is started for tracing. It is held just before its exec, until tracing is armed.
#pragma once

#include "collector/backend.h"

struct td_child {
	char *path;
	const char *stand_in;	    // the backend's program that is started in its place, or NULL
	TD_VEC(char *) environment; // ends with NULL; the strings are borrowed
	char *script;		    // a file without #!, for which `path` is the shell; or NULL
	TD_VEC(char *) shell_words; // then its arguments, likewise
	struct td_inheritance inheritance;
	bool detached, leaves_session;
	bool dies_with_parent; // may be set before td_child_hold()
	pid_t process_group;
	pid_t pid; // 0 until it is started. It is reaped last of all, so the id stays its own
	int gate_fd;
	int streams[2]; // its stdout and stderr, or -1; td_child_hold() closes them
};

// Finds a program as a shell that is in `directory` would; that may be NULL. The caller frees *ret.
TD_MUST_USE struct td_error *td_program_search(const char *directory, const char *name, char **ret);

// Finds the program, and says how to run it as it is. Call td_child_deinit() even after a
// failure.
TD_MUST_USE struct td_error *td_child_init(struct td_child *command,
					   const struct td_collect_config *config,
					   struct td_launch *ret);
// Kills it if it still runs.
void td_child_deinit(struct td_child *command);

// `directory` may be NULL.
TD_MUST_USE struct td_error *td_child_hold(struct td_child *command, const struct td_launch *launch,
					   const char *directory);
// Kills it, if it was started. One that was only held can then be held again.
void td_child_dismiss(struct td_child *command);
// Lets it exec, and fails if that does.
TD_MUST_USE struct td_error *td_child_release(struct td_child *command);

// A detached command's whole process group gets the signal.
void td_child_signal(const struct td_child *command, int signal);
bool td_child_is_stopped(const struct td_child *command);
// False if it has not ended.
bool td_child_wait_status(const struct td_child *command, int *ret);
