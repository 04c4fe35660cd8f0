// Gives tasks their events, and events their buffers, within the recorder's limits.
#pragma once

#include "collector/intel_pt/recorder.h"

// Comes first when tracing per CPU. The buffers have no events yet.
TD_MUST_USE struct td_error *td_pt_make_cpu_buffers(struct td_pt_recorder *recorder);
// A `tid` of -1 is whatever runs there.
TD_MUST_USE struct td_error *td_pt_trace_on_all_cpus(struct td_pt_recorder *recorder, pid_t tid);

// Per thread, an `aux_bytes` of 0 gives it the recorder's size, or less if that cannot be locked.
TD_MUST_USE struct td_error *td_pt_trace_thread(struct td_pt_recorder *recorder, pid_t pid,
						pid_t tid, uint64_t aux_bytes);

// Makes drained buffers for a command and all that it will start.
TD_MUST_USE struct td_error *td_pt_trace_command(struct td_pt_recorder *recorder, pid_t pid);
