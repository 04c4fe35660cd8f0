// What the catalog needs of an upload: a worker gathers it, and the daemon checks it.
#pragma once

#include "base/hash.h"
#include "trace/intake/upload.h"
#include "trace/symbols/elf.h"

struct td_upload_file {
	struct td_digest digest; // also its name in the spool folder
	uint64_t size_bytes;
};

// The bundle's supplements follow its modules, each with an empty path and only a `debug_file`.
struct td_upload_module {
	char *system_path;
	char *build_id;			   // or NULL
	struct td_digest file, debug_file; // empty if the upload lacks it
	bool has_gnu_build_id;		   // of `file`
	bool has_debug_info;		   // in `file` itself
	bool is_own;
	bool has_load_address;
	uint64_t load_address; // in the first process that maps it
};

// The PT bytes of a thread in per-thread mode, or else of a CPU.
struct td_upload_stream {
	uint64_t pid; // 0 for a CPU
	uint64_t id;  // of the thread or CPU
	struct td_digest file;
	uint64_t size_bytes;
};

// All that the catalog needs of an upload. It owns its contents. All zeroes is an empty one.
struct td_upload_facts {
	char *description; // as td_description_write_stored() gives it; not in the spool folder
	enum td_kernel_format kernel_format;
	char *title;		 // the default name of a trace that has a `kernel_format`; or NULL
	struct td_labels labels; // those that came within the upload
	enum td_mode mode;
	struct td_cpu_info cpu_info;
	struct td_recording recording;
	struct td_warnings
		warnings; // the bundle's own, then the reader's; none for missing modules
	TD_VEC(struct td_upload_module) modules; // in the bundle's order
	// These two are empty for a description that came alone, and its modules have no files.
	TD_VEC(struct td_upload_stream) streams;
	TD_VEC(struct td_upload_file) files; // each that the description names, once
	TD_VEC(uint32_t) cpus;
};

void td_upload_facts_deinit(struct td_upload_facts *facts);

struct td_module_facts {
	char build_id[2 * TD_BUILD_ID_MAX_BYTES + 1]; // without a GNU one, LLDB's CRC
	bool has_gnu_build_id, has_code, has_debug_info, is_x86;
};

// Files from the store for one of a description's modules.
struct td_module_fill {
	uint32_t module;		   // its place in td_upload_facts.modules
	struct td_digest file, debug_file; // each replaces the description's, unless it is empty
};

// What a worker calls the index that it builds in its folder.
#define TD_INDEX_FILE "index"
