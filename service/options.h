// The command line: subcommands and their options are tables, which also give the help.
//
// An option --some-name that is not given is read from TRACEDEPOT_SOME_NAME. There, the values of
// a list are separated by commas.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vec.h"

enum td_option_type {
	TD_OPTION_TEXT,
	TD_OPTION_FLAG,
	TD_OPTION_LIST,	    // text that may be repeated
	TD_OPTION_NUMBER,   // decimal, 1 or more
	TD_OPTION_SIZE,	    // bytes, with an optional unit; 1 or more
	TD_OPTION_DURATION, // milliseconds, typed with a unit or in seconds; 1 or more
	TD_OPTION_QUOTA,    // a size whose slip would delete, so it needs a unit
	TD_OPTION_LIFETIME, // the same for a duration
};

// A table of these ends with a NULL name.
struct td_option {
	const char *name;
	const char *placeholder; // stands for the value in the help; NULL for a flag
	const char *help;
	enum td_option_type type;
	const char *fallback;	  // the default, or NULL
	char letter;		  // the short form, or 0
	bool ignores_environment; // its variable means something else, for another subcommand
};

struct td_arguments;

struct td_command {
	const char *name;
	const char *operands; // as the help shows them, or NULL
	size_t min_operands, max_operands;
	const char *summary;
	const char *details; // paragraphs and examples for the help, or NULL
	const struct td_option *options;
	// For the help: a default that a lower layer owns, or 0. May be NULL.
	uint64_t (*default_number)(const char *option);
	bool hidden;
	bool runs_operands; // they are a command with options of its own, so the first ends ours
	// An error is printed, and gives exit status 1, or 2 for TD_BAD_ARGUMENT.
	struct td_error *(*run)(const struct td_arguments *arguments);
};

struct td_option_value {
	const struct td_option *option;
	char *text;
	uint64_t number; // of any type but text and lists
};

struct td_arguments {
	TD_VEC(struct td_option_value) values;
	TD_VEC(const char *) operands; // borrowed from argv
	bool wants_help;	       // if set, the rest is incomplete
};

// `words` follow the subcommand's name, and end with NULL. Deinitialise `ret` even on failure.
TD_MUST_USE struct td_error *td_arguments_parse(const struct td_command *command,
						char *const *words, struct td_arguments *ret);
void td_arguments_deinit(struct td_arguments *arguments);

// NULL if the option has no value and no default.
const char *td_option_text(const struct td_arguments *arguments, const char *name);
// The values of a list in turn, then NULL.
const char *td_option_item(const struct td_arguments *arguments, const char *name, size_t index);
// Of a number, a size or a duration; 0 if it has no value.
uint64_t td_option_number(const struct td_arguments *arguments, const char *name);
bool td_option_flag(const struct td_arguments *arguments, const char *name);
// The value of --data.
TD_MUST_USE struct td_error *td_option_data_folder(const struct td_arguments *arguments,
						   const char **ret);

bool td_is_help_option(const char *word);
// Its help with its default, to be freed; NULL without memory.
char *td_option_explain(const struct td_command *command, const struct td_option *option);
void td_command_print_help(const struct td_command *command, FILE *out);
