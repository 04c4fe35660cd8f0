#include "collector/translator/runtime/stream.h"

#include <sys/prctl.h>

#include "collector/software/packet_writer.h"
#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/ring.h"
#include "collector/translator/runtime/syscalls/self.h"

#define NAME_PERIOD_NS 1000000
#define BURST_BYTES 96

uint32_t td_space;

static size_t room_left(const struct td_guest_thread *thread)
{
	return thread->cursor < thread->output.limit ?
		       (size_t)(thread->output.limit - thread->cursor) :
		       0;
}

static void close_chunk(struct td_guest_thread *thread)
{
	struct td_output *output = &thread->output;
	if (output->chunk)
		td_ring_publish(output->slot, TD_MESSAGE_PACKETS,
				(size_t)(thread->cursor - (uint8_t *)(output->chunk + 1)));
	output->chunk = NULL;
}

static void open_spare_chunk(struct td_guest_thread *thread, size_t room)
{
	thread->cursor = thread->spare_chunk;
	thread->output.limit = thread->cursor + TD_MIN(room, TD_SPARE_CHUNK_BYTES);
}

static void open_chunk(struct td_guest_thread *thread, size_t room)
{
	struct td_output *output = &thread->output;
	if (output->slot && !output->slot->is_stopped && !td_recorder_has_gone())
		output->chunk = td_ring_reserve(output->slot, room + TD_CHUNK_SLACK_BYTES);
	if (output->chunk) {
		thread->cursor = (uint8_t *)(output->chunk + 1);
		output->limit = thread->cursor + room;
	} else {
		open_spare_chunk(thread, room);
	}
	td_fill_bytes(thread->cursor, TD_UNWRITTEN, room_left(thread));
	td_fill_bytes(output->limit, TD_UNWRITTEN_PAST_LIMIT, TD_CHUNK_SLACK_BYTES);
	if (output->chunk)
		atomic_store_explicit(&output->chunk->kind, TD_MESSAGE_PACKETS,
				      memory_order_release);
}

void td_stream_flush(struct td_guest_thread *thread)
{
	close_chunk(thread);
	// With no room, the next packets begin a chunk.
	open_spare_chunk(thread, 0);
}

void td_stream_send(struct td_guest_thread *thread, enum td_message_kind kind, const void *fixed,
		    size_t fixed_size, const void *rest, size_t rest_size)
{
	struct td_slot *slot = thread->output.slot;
	if (!slot || td_recorder_has_gone())
		return;
	size_t room = room_left(thread);
	close_chunk(thread);
	struct td_message_header *header = td_ring_reserve(slot, fixed_size + rest_size);
	if (header) {
		td_copy_bytes(header + 1, fixed, fixed_size);
		td_copy_bytes((uint8_t *)(header + 1) + fixed_size, rest, rest_size);
		td_ring_publish(slot, kind, fixed_size + rest_size);
	}
	open_chunk(thread, room);
}

void td_stream_update_name(struct td_guest_thread *thread, bool is_urgent)
{
	struct td_output *output = &thread->output;
	uint64_t now = td_clock_now();
	if (!output->slot || (!is_urgent && now - output->named_at < NAME_PERIOD_NS))
		return;
	output->named_at = now;
	td_sys(SYS_prctl, PR_GET_NAME, output->slot->name);
}

static void announce(struct td_guest_thread *thread, enum td_message_kind kind, uint64_t tsc,
		     uint32_t parent_space)
{
	struct td_thread_message message = { .tsc = tsc,
					     .pid = thread->pid,
					     .tid = (uint32_t)td_sys(SYS_gettid),
					     .process = thread->process,
					     .space = td_space,
					     .parent_space = parent_space };
	td_stream_send(thread, kind, &message, sizeof(message), NULL, 0);
}

static void occupy(struct td_guest_thread *thread, struct td_slot *slot, bool is_new_process)
{
	thread->output = (struct td_output){ .slot = slot };
	open_spare_chunk(thread, 0);
	if (!slot)
		return;
	td_stream_update_name(thread, true);
	if (is_new_process)
		td_append(slot->program, slot->program + sizeof(slot->program), td_self_path);
	td_slot_identify(slot, is_new_process);
}

void td_stream_begin(struct td_guest_thread *thread, bool is_new_process, uint32_t parent_space)
{
	if (is_new_process)
		thread->process = ++td_recorder->last_process;
	occupy(thread, td_slot_take(), is_new_process);
	announce(thread, TD_MESSAGE_THREAD, parent_space ? td_clock_of_fork() : td_clock_now(),
		 parent_space);
}

void td_stream_inherit(struct td_guest_thread *thread, struct td_slot *slot, bool is_new_space)
{
	occupy(thread, slot, true);
	if (is_new_space)
		announce(thread, TD_MESSAGE_EXEC, td_epoch_begin(), 0);
}

void td_stream_end(struct td_guest_thread *thread, bool ends_process, int signal)
{
	struct td_slot *slot = thread->output.slot;
	if (!slot)
		return;
	td_stream_update_name(thread, true);
	td_stream_flush(thread);
	slot->fatal_signal = signal;
	slot->ending_tsc = ends_process ? td_clock_now() : 0;
	thread->output.slot = NULL;
	td_slot_end(slot);
}

// Packets that are made apart, so that they reach the chunk all at once.
struct burst {
	struct td_packet_writer out;
	uint8_t bytes[BURST_BYTES];
};

static struct td_packet_writer *begin_burst(struct burst *burst, uint64_t first_ip)
{
	// Translated code keeps no last IP, so the first address must share no bits with this one.
	burst->out = (struct td_packet_writer){ .data = burst->bytes,
						.mask = UINT64_MAX,
						.last_ip = ~first_ip,
						.branches = TD_NO_BRANCHES };
	return &burst->out;
}

static void put_burst(struct td_guest_thread *thread, struct burst *burst)
{
	td_flush_branches(&burst->out);
	if (!burst->out.head)
		return;
	volatile uint8_t *to = thread->cursor;
	for (size_t i = burst->out.head; i--;)
		to[i] = burst->bytes[i];
	thread->cursor += burst->out.head;
}

// The epoch is read first: the time must be no earlier than its start.
static uint64_t catch_up(struct td_guest_thread *thread)
{
	thread->epoch = td_epoch();
	td_thread_forget_returns(thread);
	return td_timestamp();
}

static void put_psb(struct td_guest_thread *thread)
{
	struct burst burst;
	struct td_packet_writer *out = begin_burst(&burst, 0);
	td_put_psb(out, catch_up(thread), 64, thread->output.is_tracing ? thread->pc : 0);
	if (!thread->output.is_tracing)
		td_put_packet(out, td_encode_mode(64));
	put_burst(thread, &burst);
}

static void enable(struct td_guest_thread *thread, uint64_t ip, uint64_t tsc)
{
	struct burst burst;
	struct td_packet_writer *out = begin_burst(&burst, ip);
	td_put_time(out, tsc);
	td_put_ip(out, TD_OP_PGE, ip);
	put_burst(thread, &burst);
	thread->output.is_tracing = true;
}

void td_stream_resume(struct td_guest_thread *thread, uint32_t epoch)
{
	bool is_full = room_left(thread) <= TD_LOOK_AHEAD;
	// After a jump to null: to td_put_psb(), that address says that tracing is off.
	if (!thread->pc && (is_full || epoch > thread->epoch))
		td_stream_suspend(thread, 0);
	if (is_full) {
		close_chunk(thread);
		open_chunk(thread, td_recorder->chunk_bytes);
		put_psb(thread);
	} else if (thread->output.is_tracing && epoch > thread->epoch) {
		put_psb(thread);
	}
	if (!thread->output.is_tracing)
		enable(thread, thread->pc, catch_up(thread));
}

void td_stream_branches(struct td_guest_thread *thread, unsigned branches)
{
	struct burst burst;
	begin_burst(&burst, 0)->branches = branches;
	put_burst(thread, &burst);
}

void td_stream_target(struct td_guest_thread *thread, uint64_t target)
{
	struct burst burst;
	td_put_ip(begin_burst(&burst, target), TD_OP_TIP, target);
	put_burst(thread, &burst);
}

uint8_t *td_stream_disable(struct td_guest_thread *thread)
{
	struct burst burst;
	uint8_t *mark = thread->cursor;
	td_put_disable(begin_burst(&burst, 0), td_timestamp());
	put_burst(thread, &burst);
	thread->output.is_tracing = false;
	return mark;
}

void td_stream_undo_disable(struct td_guest_thread *thread, uint8_t *mark)
{
	// In a chunk that has been closed since, it stands, and the call is seen to be made twice.
	uint8_t *first = (uint8_t *)(thread->output.chunk + 1);
	if (!thread->output.chunk || mark < first || mark >= thread->cursor)
		return;
	for (volatile uint8_t *at = mark; at < thread->cursor; at++)
		*at = at < thread->output.limit ? TD_UNWRITTEN : TD_UNWRITTEN_PAST_LIMIT;
	thread->cursor = mark;
	thread->output.is_tracing = true;
}

static void suspend(struct td_guest_thread *thread, uint64_t address, uint64_t tsc)
{
	struct burst burst;
	td_put_suspend(begin_burst(&burst, address), tsc, address);
	put_burst(thread, &burst);
	thread->output.is_tracing = false;
}

void td_stream_suspend(struct td_guest_thread *thread, uint64_t address)
{
	if (thread->output.is_tracing)
		suspend(thread, address, td_timestamp());
}

void td_stream_note(struct td_guest_thread *thread, uint32_t value)
{
	td_stream_suspend(thread, thread->pc);
	struct burst burst;
	td_put_packet(begin_burst(&burst, 0), td_encode_ptw(value));
	put_burst(thread, &burst);
}

// Decoders bind a TIP.PGD to a near branch only if it has an address, and to a direct one only if
// that is its target.
static void disable_at_branch(struct td_guest_thread *thread, uint64_t target)
{
	struct burst burst;
	td_put_ip(begin_burst(&burst, target), TD_OP_PGD, target);
	put_burst(thread, &burst);
	thread->output.is_tracing = false;
}

void td_stream_mark_round(struct td_guest_thread *thread, uint64_t source, uint64_t target)
{
	// A FUP holds where its address is next reached, so a round takes two addresses.
	if (source == target) {
		disable_at_branch(thread, target);
	} else {
		suspend(thread, source, 0);
		enable(thread, source, 0);
		suspend(thread, target, 0);
	}
	enable(thread, target, 0);
	td_thread_forget_returns(thread);
}

void td_stream_end_with(struct td_guest_thread *thread, const struct td_guest_instruction *last)
{
	// The address after it may have run since the last packet.
	put_psb(thread);
	if (last->flow == TD_FLOW_PLAIN)
		suspend(thread, td_next_address(last), td_timestamp());
	else if (last->flow >= TD_FLOW_SYSCALL)
		td_stream_disable(thread);
	else
		disable_at_branch(thread, last->target);
}
