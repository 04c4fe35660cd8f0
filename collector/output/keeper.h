// Keeps a command's output for its bundle, and leaves it on its way.
//
// A backend that sees system calls fills a log itself (tap.h), and the command has the very streams
// that it would have had. For any other, a pipe or a socket gets a relay, and a file is read back.
// A terminal is then left alone: a program would notice a stand-in, as soon as it set a mode.
#pragma once

#include "collector/collector.h"
#include "collector/output/redaction.h"

struct td_kept_stream {
	int command_fd; // what the command gets in its place, or -1
	int relay_fd;	// or -1
	int file_fd;	// to read it back, or -1
	off_t file_offset;
	enum td_output_stream stream; // what the file gets
};

// All zeroes is one that keeps nothing.
struct td_output_keeper {
	struct td_output_log *log;
	bool owns_log;
	struct td_kept_stream streams[2];
	struct td_secret_values secrets;
	struct td_error *trouble; // why some of the output is not kept
};

// Comes before the command's start. `log` is the backend's, or NULL. What cannot be set up only
// gives the bundle a warning. Call td_output_keeper_deinit() even after a failure.
TD_MUST_USE struct td_error *td_output_keeper_init(struct td_output_keeper *keeper,
						   const struct td_collect_config *config,
						   struct td_output_log *log);
void td_output_keeper_deinit(struct td_output_keeper *keeper);

// Hands over the command's new stdout and stderr, above 2; -1 for one that stays.
void td_output_keeper_take_streams(struct td_output_keeper *keeper, int ret[2]);

// Reads what has been added to files. How often it is called decides how exact the order is.
void td_output_keeper_service(struct td_output_keeper *keeper);

// The output so far, without its secrets. Call td_transcript_deinit() even after a failure.
TD_MUST_USE struct td_error *td_output_keeper_read(struct td_output_keeper *keeper,
						   struct td_transcript *ret);

// The tid in the bundle of a log's `writer`, or 0.
typedef uint64_t td_writer_namer(void *context, uint64_t writer);

// Writes that to a file in `folder`, and attaches it. Without `name`, a writer is a tid.
TD_MUST_USE struct td_error *td_output_keeper_attach(struct td_output_keeper *keeper,
						     const char *folder, td_writer_namer *name,
						     void *context, struct td_bundle *bundle);
