// The threads of a trace that is being indexed, and how far each has got.
#pragma once

#include "trace/index/block_counts.h"
#include "trace/index/build.h"
#include "trace/index/stack/rows.h"

struct td_timeline_thread {
	uint64_t pid, tid;
	char *name;
	uint64_t instructions, errors, pieces;
	uint64_t tsc; // of its latest piece
	struct td_stack stack;
	uint64_t pieces_at_checkpoint;
};

struct td_timeline {
	struct td_source *source;
	struct td_index_db *db;
	TD_VEC(struct td_timeline_thread) threads;
	struct td_map thread_by_tid;
	struct td_block_counts counts;
	struct td_profile profile;
	struct td_nests nests;
	struct td_shortcuts shortcuts;
	struct td_backlog backlog; // anyone may take it between calls
};

// The source's tracks must be loaded. Call td_timeline_deinit() even after a failure.
TD_MUST_USE struct td_error *td_timeline_init(struct td_timeline *timeline,
					      struct td_source *source, struct td_index_db *db);
void td_timeline_deinit(struct td_timeline *timeline);

// Appends a piece to its thread. It touches neither `db` nor `counts`.
TD_MUST_USE struct td_error *td_timeline_add(struct td_timeline *timeline,
					     const struct td_chunk *chunk,
					     const struct td_cutting *cutting);

// Writes all that was gathered, and moves the threads into the summary.
TD_MUST_USE struct td_error *td_timeline_finish(struct td_timeline *timeline,
						struct td_index_summary *summary);
