// A simulated kernel with an intel_pt PMU. It refuses what Linux refuses, and as a test makes its
// tasks run the program of fake_host.h, it writes their packets and records into the rings.
#pragma once

#include "collector/intel_pt/system.h"
#include "tests/unit/kit/fake_host.h"

#define FAKE_MAX_TID 64
#define FAKE_TIME_MULT 800
#define FAKE_TIME_SHIFT 11

struct fake_task {
	int pid; // 0 unless it lives
	int cpu;
	int ancestor;  // whose inherited events it has
	uint64_t base; // of the program
	uint64_t steps;
	// It never leaves its CPU, so the kernel shows its progress only when tracing is turned
	// off; and it goes on meanwhile.
	bool is_busy;
};

struct fake_pmu {
	int paranoid;
	uint64_t lockable_bytes;
	bool is_taken;	    // by another tracer
	bool is_in_vmx;	    // so that it reports partial traces
	bool lacks_clock;   // as in most virtual machines
	bool lacks_periods; // as on Broadwell, and with a kernel that knows no build ids
	struct fake_task tasks[FAKE_MAX_TID];

	uint64_t locked_bytes;
	unsigned open_events;
	struct td_writer packets, records; // all that went into any ring
};

extern struct fake_pmu pmu;
extern const struct td_pt_system fake_system;

// For cmocka; they include the host's. Teardown fails if an event or a ring is left.
int fake_pmu_setup(void **state);
int fake_pmu_teardown(void **state);

// A task that is there from the beginning. With a `base` of 0 it has not mapped the program.
void fake_add_task(int pid, int tid, uint64_t base);
// A new thread, or if `pid` is `tid`, a new process.
void fake_clone(int parent_tid, int pid, int tid);
void fake_exec(int tid, uint64_t base);
void fake_map(int tid, uint64_t base);
void fake_exit(int tid);
// One turn on a CPU.
void fake_run(int tid, int cpu, uint64_t steps);

static inline uint64_t fake_address(uint64_t base, uint64_t step)
{
	return base + step % FAKE_SLOTS * FAKE_SLOT_BYTES;
}
