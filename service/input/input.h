// What a PATH on the command line stands for: the recording in a folder, a description or a
// perf.data, with all its files; or anything else, such as an archive or "-", to be read as an
// upload.
#pragma once

#include "service/client/payload.h"
#include "service/options.h"

// clang-format off
#define TD_INPUT_OPTIONS \
	{ "description", "FILE", "which recording to use, if PATH holds several" }, \
	{ "symfs", "DIR", "where to look first for the binaries of a perf.data" }
// clang-format on

struct td_input {
	struct td_payload payload; // points into the rest
	struct td_warnings warnings;
	struct td_bundle bundle;
	struct td_labels labels; // from beside a file that goes alone
	struct td_files files;
	int dir_fd;
	// For a perf.data, a tracefs folder or an extract.
	struct td_listing loose_files;
	char *scratch;
	bool is_perf_data, has_kcore;
};

// A folder or a description is validated at once. The path is the first operand.
TD_MUST_USE struct td_error *td_input_open(const struct td_arguments *arguments,
					   struct td_input **ret);
void td_input_close(struct td_input *input);
TD_DEFINE_CLEANUP(struct td_input, td_input_close)

// For when no server will say which modules it lacks too.
TD_MUST_USE struct td_error *td_input_warn_of_missing_modules(struct td_input *input);

// Prints the warnings in a server's reply, and those of the input that the server could not know.
void td_input_print_warnings(const struct td_input *input, struct json_object *reply);
