// What is known of test frameworks, run-times and sanitizers. Patterns are td_name_matches()'s.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum td_failure_kind {
	TD_FAILURE_CHECK,
	TD_FAILURE_CRASH,
	TD_FAILURE_EXCEPTION,
	TD_FAILURE_PANIC,
	TD_FAILURE_SANITIZER,
	TD_FAILURE_HANG,
	TD_FAILURE_EXIT, // nothing is known but the status
};

struct td_framework {
	const char *name;
	const char *runner; // the functions that call the tests
	const char *body;   // the tests' own functions; NULL for any but fixtures
	bool runs_one;	    // each call of the runner is one test

	// A test's name is the first of these that there is.
	const char *announcement; // what follows this, on a line of the output
	bool is_quoted;		  // the first string in the source of its function's head
	const char *head, *tail;  // its function's, from a match of one to a match of the other
	// A line above a failure's message, and less indented, whose third word is a better name.
	const char *heading;

	// Where a test may be meant to panic or crash: the line that says that it failed, with %s
	// for its name.
	const char *listing;
};

extern const struct td_framework td_frameworks[];
extern const size_t td_framework_count;

// What own code calls its fixtures, and the tests of a harness of its own.
extern const char td_fixture_names[], td_test_names[];

enum td_rule_role {
	TD_RULE_FAILS,
	TD_RULE_EXCUSES, // the next report in that test is of a skip or a success
	TD_RULE_MAY_DIE, // the process is a death test's child, unless it also...
	TD_RULE_WAITS,	 // ...waits for one
};

// What a call of a function means.
struct td_rule {
	const char *function;
	// With any of these, only a direct call counts.
	const char *caller, *other_caller; // it must be the one, and must not be the other
	unsigned argument;		   // from 1; it is a constant...
	uint64_t values;		   // ...whose bit is set here

	enum td_rule_role role;
	enum td_failure_kind kind;
	const char *origin; // the failure lies at the latest call of this instead
	bool ends_test;	    // further reports in that test are of the same failure
	bool ends_process;
	bool may_end_hang; // in a run that hung, it is only how the run-time gave up

	const char *says;     // the first line of its message in the output
	bool says_place;      // such a line is its message only with the right file and line
	bool needs_message;   // without such a line, it is no failure
	unsigned more_lines;  // of the message, at most
	const char *fallback; // the message, if the output does not have it
};

extern const struct td_rule td_rules[];
extern const size_t td_rule_count; // 64 at most
