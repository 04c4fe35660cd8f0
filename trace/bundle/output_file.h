// The file of a command's output: what it wrote to stdout and stderr, in order.
// docs/bundles.md has its format.
#pragma once

#include "base/file.h"
#include "base/vec.h"
#include "base/writer.h"

#define TD_MAX_OUTPUT_FILE_BYTES ((size_t)64 << 20)

// A set: the recorder cannot always tell the two apart when they lead to one place.
enum td_output_stream { TD_STDOUT = 1, TD_STDERR = 2, TD_BOTH_STREAMS = 3 };

// The bytes of one write, or a gap that stands for many.
struct td_written {
	enum td_output_stream stream;
	uint64_t tid;		// 0 if unknown
	uint64_t tsc;		// a time at which the thread was in the system call; 0 if unknown
	uint64_t omitted_bytes; // of a gap, which has no bytes
	struct td_bytes bytes;
};

// A TD_VEC.
struct td_written_list {
	struct td_written *items;
	size_t count, capacity;
};

// Appends the file's pieces, which point into it. Anything amiss is TD_INVALID.
TD_MUST_USE struct td_error *td_output_file_read(struct td_bytes file,
						 struct td_written_list *list);

TD_MUST_USE struct td_error *td_output_file_write(const struct td_written_list *list,
						  struct td_writer *out);
