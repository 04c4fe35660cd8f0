// Empties one CPU's rings while they fill, so that a run may be longer than they are.
//
// A processor does not wait for room, so each drain has a thread of its own. The functions here are
// for one other thread.
#pragma once

#include "collector/intel_pt/rings.h"
#include "collector/spool/spool.h"

struct td_pt_drain;

// The spool must outlive it.
TD_MUST_USE struct td_error *td_pt_drain_new(const struct td_pt_system *system,
					     struct td_frame_spool *spool,
					     struct td_pt_drain **ret);
void td_pt_drain_free(struct td_pt_drain *drain);

// `fd` is the PT event, which has `attr`. It and its rings must last until td_pt_drain_halt().
TD_MUST_USE struct td_error *td_pt_drain_start(struct td_pt_drain *drain, int fd,
					       const struct perf_event_attr *attr,
					       struct td_pt_rings rings);
// Ends the thread. From now on the event is left as it is.
void td_pt_drain_halt(struct td_pt_drain *drain);

// Empties the rings, which must still be mapped, and appends the records since the last call. Also
// gives the thread's failure, if it had one.
TD_MUST_USE struct td_error *td_pt_drain_take(struct td_pt_drain *drain, struct td_writer *records);

// The packets so far. As td_frame_spool_clip().
TD_MUST_USE struct td_error *td_pt_drain_clip(struct td_pt_drain *drain, struct td_clip *clip);
// How often the ring was full, so that the kernel turned tracing off.
uint64_t td_pt_drain_overflows(struct td_pt_drain *drain);
