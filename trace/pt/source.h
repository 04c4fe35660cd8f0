// A bundle opened for decoding: its packets, its code, and who ran when.
#pragma once

#include "trace/pt/blocks.h"
#include "trace/pt/schedule.h"

// The packets of one thread or CPU.
struct td_track {
	const struct td_stream *stream;
	const struct td_clock *clock;
	const struct td_cpu *cpu; // NULL in per-thread mode
	// The owner, except in per-CPU mode, where the schedule tells.
	uint32_t process;
	uint64_t tid;
	// Set by td_source_load_track().
	struct td_bytes bytes;
	struct td_schedule schedule;
	unsigned errata;
	uint64_t reference_tsc;
};

struct td_source {
	const struct td_bundle *bundle;
	struct td_files files;
	struct td_codemap code;
	struct td_blocks blocks;
	TD_VEC(struct td_track) tracks;
	struct td_map process_by_pid, process_by_tid;
	unsigned errata;	// see errata.h
	uint64_t reference_tsc; // a whole TSC from the time of the recording, or 0
	bool has_sought_reference;
	bool forces_libipt; // the fast walker is not used
};

// Whose instructions these are.
struct td_owner {
	uint32_t process; // TD_NONE for a task that the bundle does not list
	uint64_t tid;
	const struct td_turn *turn; // in per-CPU mode, else NULL
};

// The bundle must outlive the source, and the source must not move. Call td_source_deinit() even
// after a failure. Once their tracks are loaded, any number of threads may decode from it.
TD_MUST_USE struct td_error *td_source_init(struct td_source *source,
					    const struct td_bundle *bundle,
					    const struct td_files *files);
void td_source_deinit(struct td_source *source);

// Does nothing the second time.
TD_MUST_USE struct td_error *td_source_load_track(struct td_source *source, struct td_track *track);

struct td_owner td_source_owner(const struct td_source *source, const struct td_track *track,
				uint64_t tsc);
// The process that a turn's task belongs to, or TD_NONE.
uint32_t td_source_process(const struct td_source *source, const struct td_turn *turn);
