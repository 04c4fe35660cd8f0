// The intel-pt backend's state: which tasks and CPUs are traced, and what is known of them.
//
// Per thread, each thread has events of its own, which are opened when its creation is reported.
// Per CPU, each thread has a pair of events on each CPU, and the kernel hands those down to the
// tasks that it creates. Only for the kernel do events cover a whole CPU.
//
// A command is traced per CPU, as only that misses no task, unless it is to have no timestamps.
#pragma once

#include "collector/backend.h"
#include "collector/intel_pt/buffer.h"
#include "trace/perf/tasks.h"

struct td_pt_recorder {
	const struct td_pt_system *system;
	struct td_collect_settings settings;
	struct perf_event_attr attr; // of the PT events
	struct td_cpu_info cpu_info;
	struct td_clock clock;
	enum td_mode mode;
	bool is_command;
	TD_VEC(struct td_thread_request) chosen; // if there are none, new tasks are traced too

	uint64_t ring_bytes, least_ring_bytes; // of an AUX ring; and how far that may be halved
	struct td_frame_spool *spool;	       // NULL unless the rings are drained

	pid_t pid;
	int epoll_fd;
	TD_VEC(struct td_pt_buffer) buffers;
	struct td_map by_tid; // per thread, its buffer; per CPU, whether it was given events
	struct td_perf_tasks tasks;
	bool is_stopped;
	bool has_unwatched_threads; // so mappings can appear without a record
	uint64_t next_scan_s;	    // for those mappings
	bool has_late_threads;
	bool is_partial;	     // the processor could not trace all the time
	struct td_error *first_miss; // why a new thread could not be traced
};

// The backend's probe() and create(), on any system. The system must outlive the recorder, which
// is the state that the backend's other members take.
TD_MUST_USE struct td_error *td_pt_probe(const struct td_pt_system *system);
TD_MUST_USE struct td_error *td_pt_recorder_create(const struct td_pt_system *system,
						   const struct td_collect_config *config,
						   struct td_collect_settings *settings,
						   void **ret);

// The buffer of a thread or a CPU, or NULL. Valid until another thread is traced.
struct td_pt_buffer *td_pt_recorder_find(const struct td_pt_recorder *recorder, bool is_cpu,
					 uint64_t id);

// Reads the mappings of the traced processes again, if records may have left some out.
TD_MUST_USE struct td_error *td_pt_recorder_scan(struct td_pt_recorder *recorder);

// Members of the backend.
TD_MUST_USE struct td_error *td_pt_recorder_arm(void *state, pid_t pid);
TD_MUST_USE struct td_error *td_pt_recorder_service(void *state);
TD_MUST_USE struct td_error *td_pt_recorder_add_thread(void *state,
						       const struct td_thread_request *thread);
TD_MUST_USE struct td_error *td_pt_recorder_stop(void *state, uint64_t tid);
TD_MUST_USE struct td_error *td_pt_recorder_snapshot(void *state, const char *folder,
						     struct td_bundle *bundle);
