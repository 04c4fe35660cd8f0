// Where `record` puts a trace: in a folder, on a server, or both.
#pragma once

#include "service/client/submission.h"

// clang-format off
#define TD_DESTINATION_OPTIONS \
	{ "output", "DIR", "save the trace in this new or empty folder", .letter = 'o' }, \
	{ "push", "URL", "upload it to this server" }, \
	TD_SUBMISSION_OPTIONS, \
	{ "upload-timeout", "TIME", "how long a try may stall", TD_OPTION_DURATION, "60s" }, \
	{ "server-timeout", "TIME", "the longest wait for the server in all; 2m with --on-failure or --rerun", \
	  TD_OPTION_DURATION }, \
	{ "fallback-dir", "DIR", "where a trace goes that has no other place (default: here)" }, \
	{ "summary", "FILE", "append a failure to this Markdown file (default: $GITHUB_STEP_SUMMARY)" }, \
	TD_ACCESS_OPTIONS
// clang-format on

// It borrows from the arguments. All zeroes is a closed one.
struct td_destination {
	struct td_submission submission;
	struct td_client *client;		    // or NULL
	const char *folder;			    // or NULL
	const char *fallback_folder, *summary_path; // or NULL
	uint64_t allowed_ms; // for the server, until that time has begun to run; or 0
	bool is_in_job;	     // many more tests may follow: see respite.h
	bool created_folder, quiet;
};

// Finds what is wrong with the options now, not after a long test. An upload is broken off while
// a signal is pending. Close `ret` even on failure.
TD_MUST_USE struct td_error *td_destination_open(const struct td_arguments *arguments,
						 bool is_in_job, struct td_destination *ret);
// Also removes a folder that was created for nothing.
void td_destination_close(struct td_destination *destination);

enum td_kept_role {
	TD_KEPT_AS_ASKED,
	TD_KEPT_BESIDE,	  // another trace, which gets the folder of --output
	TD_KEPT_IF_TAKEN, // by the server; it is worth no folder
};

// Where a trace went.
struct td_kept {
	enum td_kept_role role; // is set beforehand
	char *id, *folder;	// each may be NULL
};

void td_kept_deinit(struct td_kept *kept);

// Tells on standard error where the trace went, and what failed. A trace that reaches no place that
// was asked for is saved in a new folder. Returns whether everything went as asked.
bool td_destination_keep(struct td_destination *destination, const struct td_bundle *bundle,
			 struct td_kept *ret);
