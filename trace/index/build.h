// Decodes a bundle once, on all cores, and writes its index.
#pragma once

#include "trace/bundle/bundle.h"

#define TD_INDEX_VERSION 2
// An index from this version on is outdated, and serves until it has been built again. An older one
// cannot be opened. Version 1 is of a decoder that knew less, and lacks the array "omissions".
#define TD_OLDEST_INDEX_VERSION 1

#define TD_MAX_WANTED_SUPPLEMENTS 256

struct td_index_options {
	unsigned threads;   // 0 for one on each core
	bool forces_libipt; // here, and in every query of the index
};

struct td_thread_summary {
	uint64_t pid, tid;
	char *name; // or NULL
	uint64_t instructions, errors;
};

// What the catalog keeps of an index.
struct td_index_summary {
	TD_VEC(struct td_thread_summary) threads; // listed ones first, then those found in switches
	size_t main_thread; // the one that failed, or else the first process's main thread
	uint64_t instructions, errors;
	uint64_t unattributed_bytes;	     // per-CPU packets that belong to no listed process
	TD_VEC(char *) functions;	     // the names of those that ran, inlined ones too
	uint64_t packet_bytes, libipt_bytes; // in segments; and in those that libipt decoded
	// All that the trace should show: the bundle's own, "missing-module", "unknown-cpu",
	// "no-sync-point", "decode-errors" and so on.
	struct td_warnings warnings;
	// Of ftrace and dumps, which leave the rest empty but for the warnings.
	uint64_t events;
	char *needed_module; // why a dump cannot be read yet, and what to send; or NULL
	// What the store should give, without files: the programs that a dump lacks, always in the
	// same order; or the supplements that a bundle lacks, with an empty path.
	TD_VEC(struct td_module) wanted;
};

// Writes a new SQLite file at `path`, without syncing it. The index names the bundle's files by
// their keys, so they must be kept for as long as it is.
TD_MUST_USE struct td_error *td_index_build(const struct td_bundle *bundle,
					    const struct td_files *files,
					    const struct td_index_options *options,
					    const char *path, struct td_index_summary *ret);
void td_index_summary_deinit(struct td_index_summary *summary);
