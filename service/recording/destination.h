// Where `record` puts a trace: in a folder, on a server, or both.
#pragma once

#include "service/client/submission.h"

// clang-format off
#define TD_DESTINATION_OPTIONS \
	{ "output", "DIR", "save the trace in this new or empty folder", .letter = 'o' }, \
	{ "push", "URL", "upload it to this server" }, \
	TD_SUBMISSION_OPTIONS, \
	{ "upload-timeout", "TIME", "how long a try may stall", TD_OPTION_DURATION, "60s" }, \
	TD_ACCESS_OPTIONS
// clang-format on

// It borrows from the arguments. All zeroes is a closed one.
struct td_destination {
	struct td_submission submission;
	struct td_client *client; // or NULL
	const char *folder;	  // or NULL
	bool created_folder, quiet;
};

// Finds what is wrong with the options now, not after a long test. An upload is broken off while
// *cancelled is set. Close `ret` even on failure.
TD_MUST_USE struct td_error *td_destination_open(const struct td_arguments *arguments,
						 const atomic_bool *cancelled,
						 struct td_destination *ret);
// Also removes a folder that was created for nothing.
void td_destination_close(struct td_destination *destination);

// Tells on standard error where the trace went, and what failed. A trace that reaches no place that
// was asked for is saved in a new folder. Returns whether everything went as asked.
bool td_destination_keep(struct td_destination *destination, const struct td_bundle *bundle);
