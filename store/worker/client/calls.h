// What the daemon asks of workers. Calls block; one thread at a time may use an upload or a reply.
//
// A worker's own error arrives with its code, message and faults. Besides, any call may fail with
//
//     TD_UNAVAILABLE  no worker came free, the pool was interrupted, or the client hung up
//     TD_NO_MEMORY    the worker reached its memory limit
//     TD_INTERNAL     the worker crashed or sent nonsense
//
// or with its pool's `timeout_code`.
//
// A worker is confined for life to the folder of its first call, or to none. So calls that take a
// folder need a pool that keeps no idle workers.
//
// Results are checked for form: a digest is 64 hex digits (or empty, where that is allowed), a
// build id is hex, an index lies in its array.
#pragma once

#include "base/json_get.h"
#include "store/worker/client/pool.h"
#include "trace/bundle/save.h"
#include "trace/index/build.h"
#include "trace/intake/upload.h"
#include "trace/questions/query.h"
#include "trace/symbols/elf.h"

// Who makes a call. It is copied.
struct td_caller {
	struct td_pool *pool;
	// Opens the blobs that the worker asks for, on the calling thread. The key is always a
	// digest. The context must last until the call has returned and its reply is freed.
	struct td_files blobs;
	int client_fd; // the worker is killed if this socket's peer hangs up; or -1
};

struct td_upload_file {
	struct td_digest digest; // also its name in the spool folder
	uint64_t size_bytes;
};

struct td_upload_module {
	char *system_path;
	char *build_id;			   // or NULL
	struct td_digest file, debug_file; // empty if the upload lacks it
	bool has_gnu_build_id;		   // of `file`
	bool has_debug_info;		   // in `file` itself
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

struct td_upload_call;

// Starts td_upload_read() into `spool_fd`, which the caller keeps open. It needs no blobs.
TD_MUST_USE struct td_error *td_call_upload(const struct td_caller *caller, int spool_fd,
					    const struct td_upload_options *options,
					    struct td_upload_call **ret);
// Blocks while the worker is behind. Fails as soon as it refuses the upload.
TD_MUST_USE struct td_error *td_upload_call_write(struct td_upload_call *call, const void *data,
						  size_t size);
// Ends the body. The sizes are those of the regular files that are then in the spool folder.
TD_MUST_USE struct td_error *td_upload_call_finish(struct td_upload_call *call,
						   struct td_upload_facts *ret);
// Kills the worker if it has not finished. Afterwards nothing writes to the spool folder.
void td_upload_call_free(struct td_upload_call *call);
TD_DEFINE_CLEANUP(struct td_upload_call, td_upload_call_free)

struct td_module_facts {
	char build_id[2 * TD_BUILD_ID_MAX_BYTES + 1]; // without a GNU one, LLDB's CRC
	bool has_gnu_build_id, has_code, has_debug_info, is_x86;
};

// Fails as td_elf_open() does. `fd` is open for reading, and stays the caller's. It needs no blobs.
TD_MUST_USE struct td_error *td_call_inspect(const struct td_caller *caller, int fd,
					     struct td_module_facts *ret);

// Files from the store for one of a description's modules.
struct td_module_fill {
	uint32_t module;		   // its place in td_upload_facts.modules
	struct td_digest file, debug_file; // each replaces the description's, unless it is empty
};

struct td_stored_bundle {
	struct td_digest description; // a blob
	const struct td_module_fill *fills;
	size_t fill_count;
};

#define TD_INDEX_FILE "index"

// Runs td_index_build() to make TD_INDEX_FILE in the folder. After a failure the caller removes it.
TD_MUST_USE struct td_error *td_call_index(const struct td_caller *caller,
					   const struct td_stored_bundle *bundle, int folder_fd,
					   bool forces_libipt, struct td_index_summary *ret);

// Bytes that a worker streams. The call that starts a reply reads ahead, so it reports an early
// error itself.
struct td_reply;

struct td_query_call {
	struct td_digest index;
	struct td_digest against[TD_MAX_AGAINST]; // the other indexes of a comparison
	size_t against_count;
	const char *name;	  // as for td_query_run()
	struct json_object *args; // likewise; borrowed; may be NULL
};

// Those who read long replies slowly never hold the workers that short ones need.
TD_MUST_USE struct td_error *td_call_query(const struct td_caller *caller,
					   const struct td_query_call *query,
					   struct td_reply **ret);

TD_MUST_USE struct td_error *td_call_save(const struct td_caller *caller,
					  const struct td_stored_bundle *bundle,
					  const struct td_save_options *options,
					  struct td_reply **ret);

// True for a short reply, which is here in full, and whose worker is free again. The bytes live as
// long as the reply. Ask before the first read.
bool td_reply_whole(const struct td_reply *reply, struct td_bytes *ret);
// Blocks for at least one byte, or gives 0 at the end. The worker waits while nobody reads.
TD_MUST_USE struct td_error *td_reply_read(struct td_reply *reply, void *data, size_t size,
					   size_t *ret_size);
// Kills the worker if it has not finished.
void td_reply_free(struct td_reply *reply);
TD_DEFINE_CLEANUP(struct td_reply, td_reply_free)
