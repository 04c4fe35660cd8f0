// The events and rings of one thread or CPU, and what they have yielded.
//
// Packets go to an AUX ring. A command's is drained as it fills. Any other overwrites itself, so
// the newest are always there and nobody has to keep up; the kernel tells where that ring ends only
// while its events are off, so each read pauses them. Side-band records come from a second event,
// which is never paused.
#pragma once

#include "collector/intel_pt/drain.h"
#include "collector/intel_pt/turns.h"
#include "trace/bundle/bundle.h"

struct td_pt_events {
	int trace_fd, sideband_fd;
};

// A place in the ring where packets are missing.
struct td_pt_gap {
	uint64_t position;
	uint64_t witness; // a hash of the bytes before it, which tells when the ring has lapped it
};

// Set the first five members, and zero the others.
struct td_pt_buffer {
	const struct td_pt_system *system;
	int cpu;   // or -1
	pid_t pid; // these two are for a `cpu` of -1
	pid_t tid;
	struct td_pt_drain *drain; // its own; NULL for a ring that overwrites itself

	TD_VEC(struct td_pt_events) events; // for each task; the first pair owns the rings
	struct td_pt_rings rings;	    // mapped while it is tracing
	bool awaits_exec;		    // the events are off until then, and must stay so
	TD_VEC(struct td_pt_gap) gaps;

	struct td_writer kept;	      // packets from rings that are closed
	struct td_stream kept_stream; // their losses
	struct td_writer records;     // from the data ring; the oldest are dropped in time
	size_t records_seen;	      // for the owner: how many bytes of them it has dealt with
	struct td_pt_turns turns;     // of those that were dropped, if their packets are kept
};

void td_pt_buffer_deinit(struct td_pt_buffer *buffer);

// Opens a task's events, or the whole CPU's for a `tid` of -1, and leaves them off. The first call
// also maps the rings. `trace` has the PT event's attributes.
TD_MUST_USE struct td_error *td_pt_buffer_add(struct td_pt_buffer *buffer,
					      const struct perf_event_attr *trace, pid_t tid,
					      size_t aux_bytes);
// Turns on the events that were added last, unless an exec is to do so.
TD_MUST_USE struct td_error *td_pt_buffer_start(struct td_pt_buffer *buffer);
// Copies what the rings hold, and gives them back to the kernel. It may be started again.
TD_MUST_USE struct td_error *td_pt_buffer_stop(struct td_pt_buffer *buffer);

// Sets the conversion from TSC to perf's time, if the kernel offers one.
void td_pt_buffer_read_clock(const struct td_pt_buffer *buffer, struct td_clock *clock);

// Moves new side-band records to `records`.
TD_MUST_USE struct td_error *td_pt_buffer_drain(struct td_pt_buffer *buffer);
// Drops old records that have been seen, once they reach much further back than the packets do. If
// `keeps_turns`, their switches are put aside.
TD_MUST_USE struct td_error *td_pt_buffer_trim(struct td_pt_buffer *buffer,
					       const struct perf_event_attr *attr,
					       uint64_t packet_bytes, bool keeps_turns);

// It does not pause, so it may lag behind a thread that runs.
uint64_t td_pt_buffer_packet_bytes(const struct td_pt_buffer *buffer);
// Appends packets to `out`, which may be slow. Offset 0 is the oldest byte.
// Unless `stream` is NULL, it gets the losses.
TD_MUST_USE struct td_error *td_pt_buffer_read(struct td_pt_buffer *buffer, uint64_t offset,
					       uint64_t size, struct td_writer *out,
					       struct td_stream *stream);
void td_pt_buffer_read_records(const struct td_pt_buffer *buffer, uint64_t offset, uint64_t size,
			       struct td_writer *out);
