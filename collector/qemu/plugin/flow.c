// A branch's packet is written when the next block shows where it went.
//
// QEMU delivers a signal between two blocks, and then the handler hides where the last one led. So
// its branch is held back: the trace shows the signal just before it, and takes it up again when
// the handler returns.
#include "collector/qemu/plugin/flow.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "collector/qemu/plugin/blocks.h"
#include "collector/qemu/plugin/process.h"
#include "collector/qemu/plugin/signals.h"
#include "collector/software/packet_writer.h"

#define RETURN_STACK_DEPTH 64 // as in the processor
#define MAX_NESTED_SIGNALS 16
#define INLINE static inline __attribute__((always_inline))

struct flow {
	struct td_ring *ring;
	const struct td_guest_block *block; // the current one; NULL while tracing is off
	struct td_packet_writer out;
	uint64_t next_psb;
	uint64_t unmapped_tsc; // the process's, as of our last TSC packet

	unsigned return_top, return_count;
	uint64_t returns[RETURN_STACK_DEPTH];

	// For each handler that is running, the block whose branch is held back, or NULL. One that
	// leaves by longjmp() is never taken off, so the oldest are overwritten.
	const struct td_guest_block *held[MAX_NESTED_SIGNALS];
	unsigned held_top;
	bool in_signal_return;

	// A thread that got no ring writes here.
	struct td_ring spare_ring;
	uint8_t spare_data[16];
};

static __thread struct flow flow;

// 0 if there are to be no timestamps. Once code has been unmapped, only time tells which file an
// address is in.
static uint64_t now(void)
{
	flow.unmapped_tsc = td_guest.unmapped_tsc;
	return td_guest.shared->tsc || flow.unmapped_tsc ? td_guest_tsc() : 0;
}

INLINE void publish(uint64_t position)
{
	union td_ring_progress progress = { .both = { flow.out.head << 8 | flow.out.branches,
						      position } };
	atomic_signal_fence(memory_order_release);
	flow.ring->progress.both = progress.both;
}

// An `ip` of 0 means that tracing is off.
static void put_psb(uint64_t ip)
{
	flow.next_psb = flow.out.head + td_guest.shared->psb_period_bytes;
	flow.return_count = 0;
	td_put_psb(&flow.out, now(), td_guest.bits, ip);
}

struct td_ring *td_flow_ring(void)
{
	return flow.ring == &flow.spare_ring ? NULL : flow.ring;
}

void td_flow_update_name(void)
{
	if (flow.ring)
		prctl(PR_GET_NAME, flow.ring->name);
}

static void claim_ring(void)
{
	struct td_shared *shared = td_guest.shared;
	// After an exec, the first thread goes on in the ring of the one that called it.
	bool is_new = td_guest.plugin_arguments.ring < 0;
	uint32_t index = (uint32_t)td_guest.plugin_arguments.ring;
	td_guest.plugin_arguments.ring = TD_NO_RING;
	if (is_new)
		index = shared->is_closed ? UINT32_MAX : shared->rings_used++;

	bool has_room = index < shared->ring_count;
	flow.ring = has_room ? &shared->rings[index] : &flow.spare_ring;
	flow.out.data = has_room ? shared->data + index * shared->ring_bytes : flow.spare_data;
	flow.out.mask = (has_room ? shared->ring_bytes : sizeof(flow.spare_data)) - 1;
	flow.out.head = flow.ring->progress.cursor >> 8;
	flow.out.branches = TD_NO_BRANCHES;
	flow.ring->is_32_bit = td_guest.bits == 32;
	td_flow_update_name();
	if (is_new) {
		flow.ring->pid = (uint32_t)getpid();
		flow.ring->tid = (uint32_t)gettid();
	}
}

void td_flow_reset(void)
{
	flow.ring = NULL;
	flow.next_psb = 0;
}

static void enable(uint64_t ip)
{
	if (flow.out.head >= flow.next_psb) {
		put_psb(0);
		td_put_packet(&flow.out, td_encode_mode(td_guest.bits));
	} else {
		td_put_time(&flow.out, now());
	}
	td_put_ip(&flow.out, TD_OP_PGE, ip);
	flow.return_count = 0;
}

INLINE void push_return(uint64_t address)
{
	flow.returns[++flow.return_top % RETURN_STACK_DEPTH] = address;
	flow.return_count += flow.return_count < RETURN_STACK_DEPTH;
}

INLINE void put_target(uint64_t ip)
{
	td_put_ip(&flow.out, TD_OP_TIP, ip);
	if (TD_UNLIKELY(flow.unmapped_tsc != td_guest.unmapped_tsc))
		flow.next_psb = 0;
}

INLINE void put_return(uint64_t ip)
{
	if (flow.return_count && flow.returns[flow.return_top % RETURN_STACK_DEPTH] == ip) {
		flow.return_top--;
		flow.return_count--;
		td_put_branch(&flow.out, true);
	} else {
		// Decoders differ on whether this pops their stack, so rely on none of it.
		flow.return_count = 0;
		put_target(ip);
	}
}

// Whether the last instruction of `from` can have led to `ip`.
INLINE bool leads_to(const struct td_guest_block *from, uint64_t ip)
{
	return from->exit > TD_BLOCK_CONDITIONAL || ip == from->target ||
	       (from->exit == TD_BLOCK_CONDITIONAL && ip == from->next);
}

INLINE void follow(const struct td_guest_block *from, uint64_t ip)
{
	if (from->exit == TD_BLOCK_CONDITIONAL) {
		td_put_branch(&flow.out, ip == from->target);
	} else if (from->exit < TD_BLOCK_CONDITIONAL) {
		// A call to the next instruction only reads the address, and is not stacked.
		if (from->exit == TD_BLOCK_CALL && ip != from->next)
			push_return(from->next);
		return;
	} else if (from->exit == TD_BLOCK_RETURN) {
		put_return(ip);
	} else if (from->exit == TD_BLOCK_FAR) {
		td_put_disable(&flow.out, now());
		enable(ip);
	} else {
		if (from->exit == TD_BLOCK_INDIRECT_CALL)
			push_return(from->next);
		put_target(ip);
	}
	if (TD_UNLIKELY(flow.out.head >= flow.next_psb))
		put_psb(ip);
}

static void hold(const struct td_guest_block *block)
{
	flow.held[++flow.held_top % MAX_NESTED_SIGNALS] = block;
}

static const struct td_guest_block *release(void)
{
	unsigned top = flow.held_top-- % MAX_NESTED_SIGNALS;
	return TD_TAKE(flow.held[top]);
}

// The first block of a thread, or after a system call.
static void resume(uint64_t ip)
{
	if (!flow.ring)
		claim_ring();
	const struct td_guest_block *held = NULL;
	bool is_handler = td_signals_take_at(ip) != TD_SIGNAL_NONE;
	// A return straight into another handler leaves the held branch to that one.
	if (flow.in_signal_return && !td_signals_is_handler(ip))
		held = release();
	else if (!flow.in_signal_return && is_handler)
		hold(NULL);
	if (held && leads_to(held, ip)) {
		enable(held->last);
		follow(held, ip);
	} else {
		enable(ip);
	}
}

// A signal may have come, or the block did not lead here.
static void divert(const struct td_guest_block *from, uint64_t ip)
{
	uint64_t position = flow.ring->progress.position;
	bool at_last = position == from->last_position;
	uint64_t current =
		at_last ? from->last : td_position_address(position) - td_position_length(position);
	enum td_signal_kind signal = td_signals_take_at(ip);
	if (at_last && (from->exit == TD_BLOCK_FAR || (!signal && leads_to(from, ip)))) {
		if (signal)
			hold(NULL);
		follow(from, ip);
		return;
	}
	// QEMU starts an instruction again: a `rep`, an atomic one, or one that wrote to code.
	if (!signal && ip == current)
		return;
	bool has_run = at_last && signal == TD_SIGNAL_ASYNCHRONOUS;
	bool is_plain = from->exit == TD_BLOCK_PLAIN;
	td_put_suspend(&flow.out, now(), has_run && is_plain ? from->next : current);
	hold(has_run && !is_plain ? from : NULL);
	enable(ip);
}

void td_flow_enter(unsigned cpu, void *block)
{
	(void)cpu;
	const struct td_guest_block *from = flow.block, *to = block;
	if (TD_UNLIKELY(!from))
		resume(to->start);
	else if (TD_LIKELY(flow.ring->progress.position == from->last_position &&
			   !td_signals_suspect(to->start) && leads_to(from, to->start)))
		follow(from, to->start);
	else
		divert(from, to->start);
	flow.block = to;
	publish(to->first_position);
}

void td_flow_advance(unsigned cpu, void *position)
{
	(void)cpu;
	flow.ring->progress.position = (uintptr_t)position;
}

void td_flow_leave(bool is_signal_return)
{
	if (!flow.block || flow.block->exit != TD_BLOCK_FAR)
		return;
	td_put_disable(&flow.out, now());
	publish(td_position(TD_RING_ENDING_NONE, 0, 0));
	flow.block = NULL;
	flow.in_signal_return = is_signal_return;
}
