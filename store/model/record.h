// What the catalog says about traces.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/vec.h"
#include "trace/bundle/bundle.h"
#include "trace/compare/findings.h"

// Limits on what users attach to a trace. Text must be UTF-8 without control characters.
#define TD_MAX_NAME_BYTES 512
#define TD_MAX_TAGS 100
#define TD_MAX_TAG_KEY_BYTES 128
#define TD_MAX_TAG_VALUE_BYTES 1024
#define TD_MAX_IDEMPOTENCY_KEY_BYTES 255

struct td_trace_id {
	char text[17]; // hex digits
};

struct td_tag {
	const char *key, *value;
};

// Owns its strings. All zeroes is an empty one. Times are milliseconds since 1970.
struct td_trace_record {
	struct td_trace_id id;
	char *name;
	char *kind;    // as td_kind_name() gives it
	char *mode;    // as td_mode_name() gives it
	char *state;   // "indexing", "ready", "needs-module" or "failed"
	char *failure; // why the last try at indexing failed, or which module is needed; or NULL
	bool indexing; // a job is pending; in the state "ready", the old index serves meanwhile
	bool pinned;
	uint64_t revision; // from 1
	int64_t created_at_ms;
	int64_t expires_at_ms;	    // 0 for never
	uint64_t size_bytes;	    // of the uploaded files that it uses, unpacked
	uint64_t trace_bytes;	    // of the PT streams alone
	TD_VEC(struct td_tag) tags; // by key

	// Long texts and lists are shortened here. The description has them whole.
	struct td_recording recording;
	bool is_command_cut;
	struct td_warnings warnings;

	bool has_cpu_info;
	struct td_cpu_info cpu_info;
	TD_VEC(uint32_t) cpus; // empty in per-thread mode

	// The rest is known once `has_index` is set.
	bool has_index;
	uint64_t instructions, errors, unattributed_bytes;
	uint64_t packet_bytes, libipt_bytes;
	uint64_t thread_count, main_tid;
	uint64_t events; // of ftrace or a dump, where the figures above are 0
	uint64_t index_bytes;
	struct td_finding first_failure; // all zeroes unless the run failed

	// For the store itself.
	int64_t row;
	struct td_digest description, index;
	int index_version;
};

void td_trace_record_deinit(struct td_trace_record *record);
#define TD_AUTO_RECORD TD_CLEANUP(td_trace_record_deinit)

bool td_trace_is_pt(const struct td_trace_record *record);
enum td_outcome td_trace_outcome(const struct td_trace_record *record);
// Its name, or "" if that is only its program's, which may have a hash that changes.
const char *td_trace_given_name(const struct td_trace_record *record);
// The tag's value, or NULL if it is absent or empty.
const char *td_trace_tag(const struct td_trace_record *record, const char *key);

// Whether it has an index that this version can open; and whether an earlier version built that.
bool td_has_usable_index(const struct td_trace_record *trace);
bool td_has_outdated_index(const struct td_trace_record *trace);

// TD_CONFLICT, with the reason why the trace has no index to answer from.
TD_RETURNS_ERROR struct td_error *td_error_not_indexed(const struct td_trace_record *trace);

// Leaves `record` empty.
static inline struct td_trace_record td_trace_record_take(struct td_trace_record *record)
{
	struct td_trace_record taken = *record;
	*record = (struct td_trace_record){ 0 };
	return taken;
}

struct td_thread_record {
	uint64_t pid, tid;
	const char *name; // or NULL
	uint64_t instructions, errors;
	bool is_main;
};

struct td_module_record {
	const char *name, *system_path;
	const char *build_id; // or NULL
	bool has_load_address;
	uint64_t load_address; // in the first process that maps it
	bool present, has_debug_info, is_own;
};

// One page of a list.
struct td_page {
	uint64_t cursor;      // 0 for the first page, or else the `next_cursor` of the one before
	uint64_t limit;	      // at least 1
	uint64_t next_cursor; // set by the call; 0 at the end
	const char *caveat; // may be set by the call: a static sentence on why items may be missing
};

// A trace must pass all that is set.
struct td_trace_filter {
	const struct td_tag *tags; // a NULL value stands for any
	size_t tag_count;
	const char *module; // a base name, a system path or a build id
	const char *text;   // part of the id, the name or a tag's "KEY:VALUE", in either case
	const char *state;
	const char *outcome;  // as td_outcome_name() gives it
	uint64_t signature;   // of one of its failures
	const char *function; // the whole name of one that ran
	bool is_partial;      // it lacks some of its run
};

struct td_trace_patch {
	const char *name;	   // NULL to keep it
	const struct td_tag *tags; // each is set or, with a NULL value, removed
	size_t tag_count;
	bool clear_tags; // first remove them all
	bool set_pinned, pinned;
	bool set_expiry;
	int64_t expires_at_ms; // 0 for never
};

// Visitors borrow the record for the call. An error ends the list.
typedef struct td_error *td_trace_visitor(void *context, const struct td_trace_record *trace);
typedef struct td_error *td_thread_visitor(void *context, const struct td_thread_record *thread);
typedef struct td_error *td_module_visitor(void *context, const struct td_module_record *module);

// An open blob, plain or packed, and the size of its plain content. The receiver closes `fd`.
struct td_stored_file {
	int fd;
	uint64_t size_bytes;
	struct td_digest digest;
};
