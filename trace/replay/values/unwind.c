#include "trace/replay/values/unwind.h"

#include "trace/replay/cursor.h"
#include "trace/replay/places.h"
#include "trace/replay/values/fault.h"

#define MAX_FRAMES 300
#define MAX_INSTRUCTION_BYTES 15
// In a signal's frame, past the kernel's ucontext.
#define SIGNAL_INFO_OFFSET 304
// %rbx, %rbp and %r12 to %r15.
#define PRESERVED_REGISTERS 0xf048U

// libdw's rules for what a table leaves unsaid are not those of the ABI.
static bool restore(const struct td_evaluation *evaluation, Dwarf_Frame *rules, unsigned number,
		    uint64_t *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(rules, (int)number, room, &ops, &count))
		return false;
	*ret = evaluation->frame->registers[number];
	if (!count)
		return (evaluation->frame->known & PRESERVED_REGISTERS) >> number & 1;
	struct td_object saved = { 0 };
	td_evaluate_object(evaluation, ops, count, sizeof(*ret), &saved);
	return td_object_number(&saved, 0, sizeof(*ret), ret);
}

static void apply(const struct td_kept_memory *memory, Dwarf_Frame *rules,
		  struct td_machine_frame *frame, struct td_machine_frame *caller)
{
	const struct td_evaluation evaluation = { memory, frame };
	Dwarf_Op *ops;
	size_t count;
	uint64_t cfa;
	if (dwarf_frame_info(rules, NULL, NULL, &frame->is_signal) != TD_DWARF_RIP ||
	    dwarf_frame_cfa(rules, &ops, &count) ||
	    !td_evaluate_number(&evaluation, ops, count, &cfa))
		return;
	frame->cfa = cfa;
	for (unsigned i = 0; i < TD_DWARF_REGISTERS; i++)
		caller->known |= (uint32_t)restore(&evaluation, rules, i, &caller->registers[i])
				 << i;
	caller->registers[TD_DWARF_RSP] = cfa;
	caller->known |= 1U << TD_DWARF_RSP;
	caller->is_stopped = frame->is_signal;
}

// For a call to nowhere, which has only pushed its return address.
static void undo_call(const struct td_kept_memory *memory, const struct td_machine_frame *frame,
		      struct td_machine_frame *caller)
{
	*caller = *frame;
	caller->is_stopped = false;
	caller->registers[TD_DWARF_RSP] += sizeof(uint64_t);
	if (!td_kept_read(memory, frame->registers[TD_DWARF_RSP], &caller->registers[TD_DWARF_RIP],
			  sizeof(uint64_t)))
		caller->known = 0;
}

// Completes `frame`. Its caller has no instruction pointer if it cannot be found.
static struct td_error *step(struct td_debug_info *info, const struct td_kept_memory *memory,
			     struct td_machine_frame *frame, struct td_machine_frame *caller)
{
	*caller = (struct td_machine_frame){ 0 };
	frame->region = td_kept_region(memory, td_machine_address(frame));
	if (!frame->region) {
		if (frame->is_stopped)
			undo_call(memory, frame, caller);
		return NULL;
	}
	TD_AUTO_FREE Dwarf_Frame *rules = NULL;
	TD_TRY(td_debug_unwind_rules(info, frame->region->module,
				     td_machine_address(frame) - frame->region->bias, &rules));
	if (rules)
		apply(memory, rules, frame, caller);
	return NULL;
}

// What the thread's last instruction did, if it has been completed.
static struct td_error *find_last_exit(const struct td_replay_thread *thread, uint64_t pointer,
				       enum td_exit *ret)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, thread->instructions - 1, &item));
	const struct td_block *block = td_trace_block(thread->trace, item.block);
	bool is_done = item.index + block->count == thread->instructions &&
		       pointer != td_block_last_address(block);
	*ret = is_done ? block->exit : TD_EXIT_FALL;
	// The one system call that goes on elsewhere is the return from a signal's handler.
	if (*ret == TD_EXIT_FAR_CALL &&
	    pointer - td_block_last_address(block) > MAX_INSTRUCTION_BYTES)
		*ret = TD_EXIT_RETURN;
	return NULL;
}

static bool agree(struct td_trace *trace, const struct td_machine_frame *frame,
		  const struct td_backtrace_frame *traced, bool is_innermost)
{
	uint64_t ahead = frame->registers[TD_DWARF_RIP] - traced->address;
	if (ahead <= MAX_INSTRUCTION_BYTES)
		return ahead || frame->is_stopped;
	// It has just taken a branch.
	struct td_place place;
	TD_CLEANUP(td_error_freep) struct td_error *err = NULL;
	return is_innermost && traced->address - traced->offset == frame->region->bias &&
	       !(err = td_place_find(trace, frame->region->module,
				     td_machine_address(frame) - frame->region->bias, &place)) &&
	       place.entry == traced->entry;
}

static void note_handled_fault(const struct td_kept_memory *memory,
			       const struct td_machine_frame *frame,
			       const struct td_machine_frame *stopped,
			       struct td_live_frames *frames)
{
	siginfo_t signal;
	uint64_t address;
	if (td_kept_read(memory, frame->registers[TD_DWARF_RSP] + SIGNAL_INFO_OFFSET, &signal,
			 sizeof(signal)) &&
	    td_fault_address(memory, &signal, stopped, &address)) {
		frames->has_fault_address = true;
		frames->fault_address = address;
	}
}

struct td_error *td_live_frames_find(struct td_debug_info *info,
				     const struct td_kept_memory *memory,
				     const struct td_replay_thread *thread,
				     struct td_live_frames *frames)
{
	const struct td_core_thread *kept = td_kept_thread(memory, thread->tid);
	if (!kept || !thread->instructions)
		return NULL;
	frames->has_fault_address = kept == memory->core.threads.items &&
				    td_fatal_address(memory, &frames->fault_address);
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = MAX_FRAMES };
	TD_TRY(td_backtrace_at(thread, thread->instructions - 1, &stack));
	enum td_exit last;
	TD_TRY(find_last_exit(thread, kept->registers.rip, &last));
	// The trace's stack is that of the last instruction, and the registers are from after it.
	bool has_entered = td_exit_is_call(last), has_left = last == TD_EXIT_RETURN;
	struct td_machine_frame frame = td_machine_frame_of(kept), caller;
	size_t at = 0;
	for (size_t steps = 0; steps < MAX_FRAMES && frame.known >> TD_DWARF_RIP & 1; steps++) {
		TD_TRY(step(info, memory, &frame, &caller));
		if (frame.is_signal)
			note_handled_fault(memory, &frame, &caller, frames);
		else if (frame.region && (steps || !has_entered)) {
			while (at < stack.frames.count &&
			       (stack.frames.items[at].is_inlined || has_left))
				has_left &= stack.frames.items[at++].is_inlined;
			if (at == stack.frames.count ||
			    !agree(thread->trace, &frame, &stack.frames.items[at], !steps))
				break;
			TD_TRY(td_vec_push(
				frames, (struct td_live_frame){ stack.frames.items[at++], frame }));
		}
		frame = caller;
	}
	return NULL;
}
