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
#include "store/worker/client/answer.h"
#include "store/worker/client/pool.h"
#include "store/worker/protocol/facts.h"
#include "trace/bundle/save.h"
#include "trace/compare/findings.h"
#include "trace/index/build.h"
#include "trace/intake/upload.h"
#include "trace/questions/query.h"

// Who makes a call. It is copied.
struct td_caller {
	struct td_pool *pool;
	// Opens the blobs that the worker asks for, on the calling thread. The key is always a
	// digest. The context must last until the call has returned and its reply is freed.
	struct td_files blobs;
	int client_fd; // the worker is killed if this socket's peer hangs up; or -1
};

// A module's files. The second may be empty.
struct td_module_key {
	struct td_digest file, debug_file;
};

// `ret` is an empty writer, and gets at most TD_MAX_ATLAS_BYTES.
TD_MUST_USE struct td_error *td_call_atlas(const struct td_caller *caller,
					   const struct td_module_key *key, struct td_writer *ret);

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

// Fails as td_elf_open() does. `fd` is open for reading, and stays the caller's. It needs no blobs.
TD_MUST_USE struct td_error *td_call_inspect(const struct td_caller *caller, int fd,
					     struct td_module_facts *ret);

struct td_stored_bundle {
	struct td_digest description; // a blob
	const struct td_module_fill *fills;
	size_t fill_count;
	struct td_digest index; // only to save a part
};

// Runs td_index_build() to make TD_INDEX_FILE in the folder. After a failure the caller removes it.
TD_MUST_USE struct td_error *td_call_index(const struct td_caller *caller,
					   const struct td_stored_bundle *bundle, int folder_fd,
					   bool forces_libipt, struct td_index_summary *ret);

// Runs td_findings_read() on the index of a PT trace.
TD_MUST_USE struct td_error *td_call_findings(const struct td_caller *caller,
					      const struct td_digest *index,
					      struct td_findings *ret);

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
					   struct td_answer **ret);

TD_MUST_USE struct td_error *td_call_save(const struct td_caller *caller,
					  const struct td_stored_bundle *bundle,
					  const struct td_save_options *options,
					  struct td_answer **ret);
