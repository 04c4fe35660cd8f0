// A command that is started for tracing. It is held just before its exec, until tracing is armed.
#pragma once

#include "collector/backend.h"

struct td_command {
	char *path;
	TD_VEC(char *) environment; // ends with NULL; the strings are borrowed
	bool detached;
	pid_t pid; // 0 until it is started. It is reaped last of all, so the id stays its own
	int gate_fd;
};

// Finds the program, and says how to run it as it is. Call td_command_deinit() even after a
// failure.
TD_MUST_USE struct td_error *td_command_init(struct td_command *command,
					     const struct td_collect_config *config,
					     struct td_launch *ret);
// Kills it if it still runs.
void td_command_deinit(struct td_command *command);

// `directory` may be NULL.
TD_MUST_USE struct td_error *td_command_hold(struct td_command *command,
					     const struct td_launch *launch, const char *directory);
// Lets it exec, and fails if that does.
TD_MUST_USE struct td_error *td_command_release(struct td_command *command);

// A detached command's whole process group gets the signal.
void td_command_signal(const struct td_command *command, int signal);
// False if it has not ended.
bool td_command_wait_status(const struct td_command *command, int *ret);
