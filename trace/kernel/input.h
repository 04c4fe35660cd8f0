// What is kept of an uploaded ftrace recording or kernel dump: its files, and how to read them.
#pragma once

#include "base/writer.h"
#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"

enum td_kernel_format { TD_NOT_KERNEL, TD_TRACEFS, TD_TRACE_DAT, TD_KERNEL_DUMP };

// It owns its contents. All zeroes is an empty one.
struct td_kernel_input {
	enum td_kernel_format format;
	// A trace.dat or a dump alone; or the files of tracefs, by their paths in it.
	struct td_listing files;
	char *release;		  // or NULL
	struct td_module vmlinux; // of a dump; otherwise all zeroes
	// The store's files for the programs that an earlier index asked for. Not stored.
	TD_VEC(struct td_module) executables;
};

// Among a dump's modules, they follow the vmlinux.
#define TD_FIRST_EXECUTABLE 1
#define TD_MAX_EXECUTABLES 256

void td_kernel_input_deinit(struct td_kernel_input *input);

// "ftrace" or "kernel-dump"; "intel-pt" for TD_NOT_KERNEL.
const char *td_kind_name(enum td_kernel_format format);

// The stored description, which stands where a bundle has its trace.json.
void td_kernel_input_write(const struct td_kernel_input *input, struct td_writer *out);
bool td_kernel_input_recognise(struct td_bytes text);
// `text` is followed by a NUL. Release `input` even after a failure.
TD_MUST_USE struct td_error *td_kernel_input_read(struct td_bytes text,
						  struct td_kernel_input *input);

struct td_dump;
struct td_flight;

TD_MUST_USE struct td_error *td_kernel_input_open_dump(const struct td_kernel_input *input,
						       const struct td_files *files,
						       struct td_dump **ret);
// For what is not a dump. `input` and `files` must outlive the flight, which the caller releases
// even after a failure.
TD_MUST_USE struct td_error *td_kernel_input_read_flight(const struct td_kernel_input *input,
							 const struct td_files *files,
							 struct td_warnings *warnings,
							 struct td_flight *flight);
