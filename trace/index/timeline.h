// The threads of a trace that is being indexed, and how far each has got.
#pragma once

#include "trace/index/build.h"
#include "trace/index/chunk.h"
#include "trace/index/database.h"

struct td_timeline_thread {
	uint64_t pid, tid;
	char *name;
	uint64_t instructions, errors, pieces;
	uint64_t tsc; // of its latest piece
};

struct td_timeline {
	const struct td_source *source;
	struct td_index_db *db;
	TD_VEC(struct td_timeline_thread) threads;
	struct td_map thread_by_tid;
};

// The source's tracks must be loaded. Call td_timeline_deinit() even after a failure.
TD_MUST_USE struct td_error *td_timeline_init(struct td_timeline *timeline,
					      const struct td_source *source,
					      struct td_index_db *db);
void td_timeline_deinit(struct td_timeline *timeline);

// Appends a piece to its thread.
TD_MUST_USE struct td_error *td_timeline_add(struct td_timeline *timeline,
					     const struct td_cutting *cutting);

// Writes the threads, and moves them into the summary.
TD_MUST_USE struct td_error *td_timeline_finish(struct td_timeline *timeline,
						struct td_index_summary *summary);
