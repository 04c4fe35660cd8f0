// The model of a PT recording. Every upload format and every collector yields one.
//
// It is wider than LLDB's schema; the rest is saved under "tracedepot" keys in trace.json.
// A bundle owns all its strings and arrays. All zeroes is an empty one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/json.h"
#include "base/vec.h"
#include "trace/bundle/attachments.h"
#include "trace/bundle/files.h"
#include "trace/bundle/labels.h"
#include "trace/bundle/recording.h"

#define TD_DEFAULT_KERNEL_ADDRESS 0xffffffff81000000
#define TD_KERNEL_PID 1
// The `system_path` of a module of code that a process made while it ran.
#define TD_GENERATED_MODULE "[generated]"

enum td_mode { TD_PER_THREAD, TD_PER_CPU, TD_KERNEL };

// Bytes that the recorder knows it lost. Packets do not continue across the offset.
struct td_loss {
	uint64_t offset; // in the stream's file
	uint64_t bytes;	 // 0 if unknown
};

// The PT packets of one thread or CPU, oldest first.
struct td_stream {
	char *file;		       // a key for td_files, or NULL
	TD_VEC(struct td_loss) losses; // by offset
	bool has_wrapped;	       // the recorder knows that older packets are gone
};

// One file of code, however many processes map it.
struct td_module {
	char *system_path; // on the traced host
	char *build_id;	   // lower-case hex: the GNU build id, or else LLDB's CRC; NULL if unknown
	char *file;	   // a key, or NULL while the module is missing
	char *debug_file;  // a key for separate debug information, or NULL
};

// Where and when a module was in an address space. Where two overlap, the later one in the list
// wins.
struct td_mapping {
	uint32_t module; // index into td_bundle.modules
	// With a `length` of 0 the whole ELF is placed as LLDB does it: `address` is where its
	// first PT_LOAD lies. Otherwise `length` bytes from `file_offset` lie at `address`.
	uint64_t address, length, file_offset;
	uint64_t from_tsc, until_tsc; // 0 for no bound
};

struct td_space {
	TD_VEC(struct td_mapping) mappings;
};

struct td_thread {
	uint64_t tid;
	char *name;		 // or NULL
	struct td_stream stream; // in per-thread mode
};

struct td_process {
	uint64_t pid;
	char *triple; // or NULL
	TD_VEC(struct td_thread) threads;
	struct td_space space;
	TD_VEC(uint64_t) exec_tscs; // when it changed its program, in order
};

struct td_cpu {
	uint32_t id;
	struct td_stream stream;
	char *switches_file; // a key for its perf context-switch records
};

struct td_cpu_info {
	bool is_intel;
	uint16_t family;
	uint8_t model, stepping;
};

struct td_clock {
	// From TSC to perf's nanoseconds. `time_mult` is 0 if there is no conversion.
	uint32_t time_mult;
	uint8_t time_shift;
	uint64_t time_zero;
	// What MTC and CYC packets need. `ctc_ratio_denominator` and `nominal_ratio` are 0 if
	// unknown.
	uint8_t mtc_period;
	uint32_t ctc_ratio_numerator, ctc_ratio_denominator; // TSC ticks per crystal tick
	uint8_t nominal_ratio;
};

#define TD_MAX_ADDRESS_FILTERS 4

// A range of code to which tracing was confined, or at which it stopped for good.
struct td_address_filter {
	char *path; // of a module, in whose file `start` is an offset; NULL if that is an address
	uint64_t start, size;
	bool stops;
};

struct td_warning {
	char *code; // such as "missing-module"
	char *detail;
};

struct td_warnings {
	TD_VEC(struct td_warning) list;
};

struct td_bundle {
	enum td_mode mode;
	struct td_cpu_info cpu_info;
	struct td_clock clock;
	TD_VEC(struct td_address_filter) filters;
	TD_VEC(struct td_module) modules;
	// See trace/symbols/supplements.h. Each has its id as `build_id`, a `debug_file`, or both.
	TD_VEC(struct td_module) supplements;
	TD_VEC(struct td_process) processes; // empty in kernel mode
	TD_VEC(struct td_cpu) cpus;	     // empty in per-thread mode
	// Mapped in every process. In kernel mode, the first mapping is LLDB's kernel image.
	struct td_space kernel;
	char *patches_file; // a key, or NULL: see patch_file.h
	struct td_attachments attachments;
	struct td_recording recording;
	struct td_labels labels;     // not in a stored description: the catalog has them
	struct td_warnings warnings; // the recorder's own; they are saved with the bundle
};

void td_module_deinit(struct td_module *module);
void td_bundle_deinit(struct td_bundle *bundle);

// NULL if it is not listed.
const struct td_process *td_bundle_process(const struct td_bundle *bundle, uint64_t pid);

// The code of the warnings that say what memory is missing.
#define TD_MEMORY_WARNING "missing-memory"

// Leaves out the core files, and those warnings.
void td_bundle_drop_memory(struct td_bundle *bundle);

// Copies the strings.
TD_MUST_USE struct td_error *td_bundle_add_supplement(struct td_bundle *bundle, const char *id,
						      const char *key);
struct td_supplements;
// Fills an empty `ret`, which borrows from the bundle, with those that have a file.
TD_MUST_USE struct td_error *td_bundle_open_supplements(const struct td_bundle *bundle,
							const struct td_files *files,
							struct td_supplements *ret);

// "per-thread", "per-cpu" or "kernel".
const char *td_mode_name(enum td_mode mode);

// As the API shows it.
void td_json_cpu_info(struct td_json *json, const char *key, const struct td_cpu_info *info);

TD_MUST_USE TD_PRINTF(3) struct td_error *td_warn(struct td_warnings *warnings, const char *code,
						  const char *format, ...);
// [{"code", "detail"}]
void td_json_warnings(struct td_json *json, const char *key, const struct td_warnings *warnings);
void td_warnings_deinit(struct td_warnings *warnings);

// Both wrap at 2^64, as perf's arithmetic does, and need a `time_mult`.
uint64_t td_clock_to_ns(const struct td_clock *clock, uint64_t tsc);
uint64_t td_clock_to_tsc(const struct td_clock *clock, uint64_t ns);
