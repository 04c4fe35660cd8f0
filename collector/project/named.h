// The source files that a module's line tables name.
#pragma once

#include "base/hash.h"
#include "base/names.h"
#include "trace/symbols/elf.h"
#include "trace/symbols/intervals.h"
#include "trace/symbols/supplements.h"

struct td_named_file {
	const char *path;    // as the index will have it
	size_t folder_bytes; // of the compilation folder and its slash, if the path starts so
	bool has_run;	     // some code of a unit that names it has
	bool has_md5;
	unsigned char md5[TD_MD5_BYTES];
	// Left to the caller:
	bool is_declared_own;
	char *real_path; // where it lies in the project's tree, or NULL
};

// All zeroes is an empty one.
struct td_named_files {
	TD_VEC(struct td_named_file) list;
	struct td_names paths;
};

// `ran` is flat. After a failure, `files` has those of the units that could be read.
TD_MUST_USE struct td_error *td_named_files_read(struct td_elf *elf,
						 struct td_supplements *supplements,
						 const struct td_intervals *ran,
						 struct td_named_files *files);
void td_named_files_deinit(struct td_named_files *files);
