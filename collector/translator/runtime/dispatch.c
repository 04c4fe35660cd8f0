// Where a thread comes whenever translated code cannot go on by itself.
#include "collector/translator/runtime/code/areas.h"
#include "collector/translator/runtime/code/transfer.h"
#include "collector/translator/runtime/code/translate.h"
#include "collector/translator/runtime/schedule.h"
#include "collector/translator/runtime/signals/signals.h"
#include "collector/translator/runtime/signals/step.h"
#include "collector/translator/runtime/stream.h"
#include "collector/translator/runtime/syscalls/syscalls.h"

#define MAX_SILENT_LOOP_FRAGMENTS 256
// Go's record of a goroutine is larger than this many bits can count, so they tell none apart.
#define GOROUTINE_BITS 8

// What there is to be linked to the code at the thread's `pc`.
struct origin {
	struct td_link *link;
	bool is_indirect, is_stale;
};

static bool is_canonical(uint64_t address)
{
	return address == (uint64_t)((int64_t)(address << 16) >> 16);
}

static struct origin after_indirect_branch(struct td_guest_thread *thread)
{
	if (is_canonical(thread->target)) {
		thread->pc = thread->target;
		td_stream_target(thread, thread->pc);
		return (struct origin){ .is_indirect = true };
	}
	// The branch itself faults, so it is undone and run where it is.
	const struct td_link *site = td_pointer(thread->site);
	thread->pc = site->source;
	thread->registers[TD_RSP] += (uint64_t)site->pushed;
	td_step_natively(thread);
}

// A loop that only jumps is shown once, as where the thread hangs. One that calls ends when the
// stack does, and every round counts.
static void go_round(struct td_guest_thread *thread, const struct td_link *link)
{
	if (link->loop_has_call || thread->spinning_at != link->source)
		td_stream_mark_round(thread, link->source, link->target);
	thread->spinning_at = link->source;
}

static void abort_sequence(struct td_guest_thread *thread, const struct td_link *link)
{
	if (thread->borrowed != TD_NO_REGISTER)
		thread->registers[thread->borrowed] = thread->spill;
	thread->borrowed = TD_NO_REGISTER;
	td_stream_suspend(thread, link->source);
}

static struct origin follow(struct td_guest_thread *thread, struct td_link *link)
{
	thread->pc = link->target;
	switch (link->kind) {
	case TD_LINK_TAKEN:
		td_stream_branches(thread, link->branches);
		return (struct origin){ link };
	case TD_LINK_DIRECT:
		if (link->passes_left) {
			td_schedule_pass(thread, link);
			break;
		}
		if (link->is_in_silent_loop)
			go_round(thread, link);
		return (struct origin){ link->is_linked || link->is_in_silent_loop ? NULL : link };
	case TD_LINK_SYSCALL:
		thread->pc = link->source;
		td_syscall(thread, link->target);
		break;
	case TD_LINK_INTERRUPT:
		td_stream_disable(thread);
		break;
	case TD_LINK_GOROUTINE:
		td_stream_note(thread, (uint32_t)(thread->registers[TD_R14] >> GOROUTINE_BITS));
		break;
	case TD_LINK_STEP:
		td_step_natively(thread);
	case TD_LINK_ABORT:
		abort_sequence(thread, link);
		break;
	default:
		return (struct origin){ .is_stale = true };
	}
	return (struct origin){ 0 };
}

static bool closes_silent_loop(struct td_link *link, const struct td_fragment *target)
{
	const struct td_fragment *own = link->source ? td_cache_fragment_at(link->site) : NULL;
	if (!own || !own->successor)
		return false;
	for (int i = 0; i < MAX_SILENT_LOOP_FRAGMENTS && target && target->successor; i++) {
		link->loop_has_call |= target->ends_in_call;
		if (target == own)
			return true;
		target = td_cache_find(target->successor);
	}
	link->loop_has_call = false;
	return false;
}

// A stub comes first, so that it runs straight on into a new fragment.
static struct td_fragment *translate_and_link(struct td_guest_thread *thread, struct origin origin)
{
	struct td_link *link = td_cache_prepare(thread) ? origin.link : NULL;
	if (link && link->is_linked)
		link = NULL;
	if (link && link->kind == TD_LINK_TAKEN)
		link = td_emit_taken(link);
	if (origin.is_indirect)
		link = td_emit_entry(thread->pc);
	if (origin.is_stale)
		td_cache_drop(thread->pc, thread->pc + 1, TD_DROP_CHANGED);
	struct td_fragment *fragment = td_cache_find(thread->pc) ?: td_translate(thread);
	// It has run, so it is code, though no system call that we know of has made it so.
	uint64_t page = thread->pc & -TD_PAGE;
	if (!fragment && thread->stepped_at && page == (thread->stepped_at & -TD_PAGE) &&
	    !td_areas_within(page, page + TD_PAGE)) {
		td_areas_change(page, page + TD_PAGE, 0, TD_AREA_EXECUTABLE | TD_AREA_WRITABLE);
		fragment = td_translate(thread);
	}
	if (!fragment || !link)
		return fragment;
	link->is_in_silent_loop = closes_silent_loop(link, fragment);
	if (link->is_in_silent_loop)
		go_round(thread, link);
	else
		td_link_attach(link, fragment);
	return fragment;
}

static const struct td_fragment *find_code(struct td_guest_thread *thread, struct origin origin)
{
	const struct td_fragment *fragment = NULL;
	if (!origin.link && !origin.is_indirect && !origin.is_stale && td_cache_enter(thread))
		fragment = td_cache_find(thread->pc);
	if (fragment)
		return fragment;
	td_lock(thread);
	fragment = translate_and_link(thread, origin);
	thread->is_in_cache = true;
	td_unlock();
	return fragment;
}

uint64_t td_dispatch(struct td_guest_thread *thread, struct td_link *link)
{
	struct origin origin = { 0 };
	if ((uintptr_t)link == TD_MISSED)
		origin = after_indirect_branch(thread);
	else if (link)
		origin = follow(thread, link);
	if (link)
		td_ticks_check(thread);
	td_signals_release_held(thread);
	// Linking comes before a signal, so that a storm of them cannot keep the thread from it.
	const struct td_fragment *fragment = NULL;
	if (origin.link || !(thread->has_signal || thread->foreign_segment))
		fragment = find_code(thread, origin);
	if (thread->has_signal)
		td_call_handler();
	if (!fragment || thread->flags & TD_FLAG_TRAP)
		td_step_natively(thread);
	td_stream_resume(thread, fragment->epoch);
	return fragment->code;
}
