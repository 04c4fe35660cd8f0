// The facts about a recording, and one list of them.
//
// Descriptions, the workers' protocol and the catalog all go by that list. So a new fact takes a
// member here, a row in recording.c, and a line where the API shows it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"

// A TD_VEC.
struct td_word_list {
	char **items;
	size_t count, capacity;
};

// How the recording was made, and how the program ended. Strings may be NULL.
struct td_recording {
	char *backend; // "intel-pt", "translator" or "emulator"
	char *host;
	struct td_word_list command;
	char *directory; // in which the command began
	bool has_exit_status, has_failing_tid;
	int exit_status;
	char *signal; // such as "SIGABRT"
	uint64_t failing_tid;
	bool timed_out;
	bool has_schedule_seed; // threads were made to pause
	uint64_t schedule_seed;
	bool has_memory; // the bundle has core files
};

void td_recording_deinit(struct td_recording *recording);
bool td_recording_is_empty(const struct td_recording *recording);

enum td_outcome { TD_OUTCOME_UNKNOWN, TD_OUTCOME_PASSED, TD_OUTCOME_FAILED };

struct td_warnings;

// The one rule for what has passed. `warnings` are the bundle's, or any that include them.
enum td_outcome td_recording_outcome(const struct td_recording *recording,
				     const struct td_warnings *warnings);
// "unknown", "passed" or "failed".
const char *td_outcome_name(enum td_outcome outcome);

// Points into a recording, by the one member that has the fact's type.
struct td_fact {
	const char *key; // in JSON; NULL past the last fact
	char **text;
	struct td_word_list *words;
	bool *flag;
	int *integer;
	uint64_t *number;
	bool is_rare;	// a flag that is written only if it is set
	bool *is_known; // goes with `integer` and `number`
	size_t place;	// in the list
};

// As with strchr(), the result may be written through only if the recording may be.
struct td_fact td_recording_fact(const struct td_recording *recording, size_t place);

// Declares `fact`, each in turn.
#define td_recording_each(fact, recording)                                      \
	for (struct td_fact fact = td_recording_fact(recording, 0); (fact).key; \
	     (fact) = td_recording_fact(recording, (fact).place + 1))

// Writes it as a member of an object, unless it is unknown.
void td_json_fact(struct td_json *json, const struct td_fact *fact);
