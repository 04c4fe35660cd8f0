// Every thread that a translated command has had, each under an id of its own. Thread-safe.
#pragma once

#include "base/lock.h"
#include "base/map.h"
#include "collector/translator/protocol.h"
#include "collector/translator/track.h"

// Ids that are taken are replaced by ones from here on, which the kernel never gives out.
#define TD_FIRST_SPARE_ID (1U << 22)

struct td_translated_thread {
	uint32_t pid, tid, process;
	uint32_t slot; // that it has or had. The lock of its reader guards the rest
	bool is_finished;
	char name[16];
	uint64_t ending_tsc;
	int fatal_signal;
	struct td_packet_track track;
};

struct td_translated_threads {
	pthread_mutex_t lock;
	TD_VEC(struct td_translated_thread *) list;
	struct td_map by_tid, pids_by_process, tids_by_writer;
	struct td_map taken_pids;
	uint32_t spare_ids_used;
};

void td_translated_threads_init(struct td_translated_threads *threads);
void td_translated_threads_deinit(struct td_translated_threads *threads);

// Keeps this id for the command, which is the first process. Call it before any thread is added.
TD_MUST_USE struct td_error *td_translated_threads_reserve(struct td_translated_threads *threads,
							   uint32_t pid);
// A thread stays in its place until the end.
TD_MUST_USE struct td_error *td_translated_threads_add(struct td_translated_threads *threads,
						       const struct td_thread_message *message,
						       uint32_t slot, struct td_frame_spool *spool,
						       struct td_translated_thread **ret);

// In the order in which they were added.
struct td_translated_thread *td_translated_threads_at(struct td_translated_threads *threads,
						      size_t index);
size_t td_translated_threads_count(struct td_translated_threads *threads);
// NULL if there is none.
struct td_translated_thread *td_translated_threads_find(struct td_translated_threads *threads,
							uint64_t tid);
// The tid of the thread that has this name in the log of output, or 0.
uint32_t td_translated_threads_writer(struct td_translated_threads *threads, uint64_t writer);
