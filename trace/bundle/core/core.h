// A process's registers and memory, as an ELF core file of x86-64 Linux with one note of ours.
// docs/bundles.md says what that note promises.
#pragma once

#include <signal.h>
#include <sys/user.h>

#include "base/file.h"
#include "base/vec.h"

#define TD_MAX_CORES 16 // in one bundle
#define TD_MAX_CORE_SEGMENTS 60000
#define TD_MAX_CORE_THREADS 4096
// The bytes of memory lie from here on. All else follows them, as it is known last.
#define TD_CORE_MEMORY_OFFSET 4096

#define TD_CORE_NOTE_OWNER "TRACEDEPOT"
#define TD_CORE_NOTE_OMITTED 0x54440001

// Where the parts of an XSAVE area lie in a core file, whichever processor made it.
enum td_xsave_offset {
	TD_XSAVE_FEATURES = 464,
	TD_XSAVE_HEADER = 512,
	TD_XSAVE_YMM_HIGH = 576,
	TD_XSAVE_AVX_END = 832,
	TD_XSAVE_MASKS = 1088,
	TD_XSAVE_ZMM_HIGH = 1152,
	TD_XSAVE_ZMM_MORE = 1664,
	TD_XSAVE_AVX512_END = 2688,
};

struct td_core_thread {
	uint64_t tid;
	struct user_regs_struct registers;
	// An XSAVE area, or only the part before its header, or nothing.
	struct td_bytes vectors;
};

// Past its `kept` bytes, a segment is as in the file that is mapped there, or else zero. What lies
// in no segment is not known.
struct td_core_segment {
	uint64_t address, size;
	uint64_t offset, kept; // in the core file
	uint32_t flags;	       // PF_R and the like
};

struct td_mapped_file {
	uint64_t start, end, offset;
	const char *path;
};

// Owns only its arrays. All zeroes is an empty one.
struct td_core {
	uint64_t pid;
	char name[16];
	siginfo_t signal;	// all zeroes unless it crashed, in its first thread
	uint64_t omitted_bytes; // that were in use, but are in no segment
	struct td_bytes auxiliary;
	TD_VEC(struct td_core_thread) threads;
	TD_VEC(struct td_core_segment) segments; // by address, and apart
	TD_VEC(struct td_mapped_file) files;	 // likewise
};

void td_core_deinit(struct td_core *core);

// Fills an empty `core`, which then points into `file`. Anything amiss is TD_INVALID, and the
// message quotes nothing of the file. Call td_core_deinit() even after a failure.
TD_MUST_USE struct td_error *td_core_read(struct td_bytes file, struct td_core *core);

// Completes a file that holds the segments' bytes, and ends at `size`.
TD_MUST_USE struct td_error *td_core_write(const struct td_core *core, int fd, uint64_t size);

uint64_t td_core_kept_bytes(const struct td_core *core);
