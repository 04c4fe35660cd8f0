// QEMU's command line for a program. The plugin uses this too, to follow an exec.
//
// The program's variables, such as LD_PRELOAD, must not act on QEMU. So each travels behind a
// prefix, which the plugin takes off before QEMU's main().
#pragma once

#include "collector/qemu/shared.h"
#include "collector/software/program.h"

#define TD_PLUGIN_FILE "tracedepot-qemu.so"
#define TD_GUEST_PREFIX "GUEST_"
// "VERSION SEGMENT RING NAME": TD_SHARED_VERSION, then the members of td_plugin_arguments.
#define TD_PLUGIN_VARIABLE "TRACEDEPOT_PLUGIN="

// As a segment: the plugin only shows that QEMU has loaded it, by exiting with this status.
#define TD_PROBE_SEGMENT (-1)
#define TD_PROBE_STATUS 42

#define TD_NO_RING (-1) // there was no exec

// What the plugin is told.
struct td_plugin_arguments {
	int segment;
	int ring;	  // of the thread that called exec; TD_MAX_RINGS if it had none
	const char *name; // for the process
};

// Both lists end with NULL, and the first argument is the file to run.
struct td_invocation {
	struct td_words argv, envp;
};

// Call td_invocation_deinit() even after a failure.
TD_MUST_USE struct td_error *td_invocation_init(struct td_invocation *command,
						const struct td_emulator_paths *paths,
						const struct td_plugin_arguments *plugin_arguments,
						const struct td_program *program, char *const *argv,
						char *const *envp);
void td_invocation_deinit(struct td_invocation *command);

// As td_program_find(), and fails if the emulator cannot run it as it would run alone.
TD_MUST_USE struct td_error *td_emulated_program_find(struct td_program *program,
						      const char *directory, const char *path);
