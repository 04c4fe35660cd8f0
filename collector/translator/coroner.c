#include "collector/translator/coroner.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "collector/thread.h"
#include "collector/translator/futex.h"

// A thread that is stopped, or in a call that no signal ends, never pauses.
#define PAUSE_WAIT_MS 2000
#define ASK_PERIOD_MS 20
#define IDLE_MS 500

// A thread that is asked to pause.
struct witness {
	struct td_slot *slot;
	const struct td_translated_thread *thread;
	pid_t pid, tid; // the kernel's
	struct td_paused_thread paused;
	uint8_t vectors[TD_XSAVE_AVX512_END];
};

// Those of one process are neighbours, its leader first.
struct witnesses {
	TD_VEC(struct witness) list;
};

static int by_process(const void *left, const void *right)
{
	const struct witness *a = left, *b = right;
	if (a->thread->process != b->thread->process)
		return TD_COMPARE(a->thread->process, b->thread->process);
	return TD_COMPARE(a->tid != a->pid, b->tid != b->pid) ?: TD_COMPARE(a->tid, b->tid);
}

// The program can write any ids into a slot, and after an exec it may run without the run-time.
static bool is_translated(const struct td_coroner *coroner, const struct td_live_mappings *mappings)
{
	td_vec_each (mapping, &mappings->list)
		if (mapping->inode == (uint64_t)coroner->segment_id &&
		    td_starts_with(mapping->path, "/SYSV"))
			return true;
	return false;
}

// The threads of the process with that number or, for 0, of all.
static struct td_error *gather(struct td_coroner *coroner, uint32_t process, struct witnesses *all)
{
	struct td_slots *slots = coroner->slots;
	for (uint32_t i = 0; i < td_slots_used(slots); i++) {
		struct td_slot *slot = &slots->shared->slots[i];
		const struct td_translated_thread *thread =
			td_slots_thread(slots, coroner->memo, i);
		if (thread && (!process || thread->process == process))
			TD_TRY(td_vec_push(&all->list,
					   (struct witness){ slot, thread, (pid_t)slot->pid,
							     (pid_t)slot->tid }));
	}
	td_vec_sort(&all->list, by_process);
	return NULL;
}

static size_t process_size(const struct witnesses *all, size_t first)
{
	const struct witness *list = all->list.items;
	size_t end = first;
	while (end < all->list.count && list[end].thread->process == list[first].thread->process)
		end++;
	return end - first;
}

static struct td_error *open_process(const struct td_coroner *coroner,
				     const struct witness *witness, struct td_live_process *process)
{
	if (!witness->tid)
		return td_error_new(TD_UNAVAILABLE, "it is in another pid namespace");
	TD_TRY(td_live_process_open(process, witness->tid));
	if (!is_translated(coroner, &process->mappings))
		return td_error_new(TD_UNAVAILABLE, "it has ended, or runs without the translator");
	return NULL;
}

static void note_refusal(struct td_coroner *coroner, const struct witness *witness,
			 struct td_error *err)
{
	td_core_shelf_warn(&coroner->shelf, witness->thread->pid,
			   td_error_wrap(err, "its memory is not kept"));
}

// Only a process that can be read is disturbed.
static void ask(struct td_coroner *coroner, struct witness *first, size_t count)
{
	TD_CLEANUP(td_live_process_close) struct td_live_process process = { -1, -1 };
	struct td_error *err = open_process(coroner, first, &process);
	for (size_t i = 0; i < count && !err; i++)
		if (first[i].pid == first->pid)
			atomic_compare_exchange_strong(&first[i].slot->pause,
						       &(uint32_t){ TD_PAUSE_NONE },
						       TD_PAUSE_ASKED);
	note_refusal(coroner, first, err);
	for (size_t i = 0; i < count && err; i++)
		first[i].tid = 0;
}

// The run-time drops a request that comes while it passes on another signal, so it is repeated.
static void await_pauses(const struct witnesses *all)
{
	uint64_t began_ms = td_monotonic_ms(), next_ms = 0;
	for (uint64_t ms = 0; ms < PAUSE_WAIT_MS; ms = td_monotonic_ms() - began_ms) {
		bool waits = false, asks = ms >= next_ms;
		td_vec_each (witness, &all->list) {
			siginfo_t request = td_pause_request();
			if (witness->slot->pause == TD_PAUSE_ASKED &&
			    witness->slot->state == TD_SLOT_TAKEN)
				waits |= !syscall(SYS_rt_tgsigqueueinfo, witness->pid, witness->tid,
						  asks ? request.si_signo : 0, &request);
		}
		if (!waits)
			return;
		next_ms = asks ? ms + ASK_PERIOD_MS : next_ms;
		poll(NULL, 0, 1);
	}
}

static struct td_error *add_thread(const struct td_live_process *process, struct witness *witness,
				   struct td_core *core)
{
	struct td_core_thread thread = { witness->thread->tid, witness->paused.registers };
	thread.vectors.data = witness->vectors;
	thread.vectors.size =
		td_live_process_read_vectors(process, witness->paused.vectors_at, witness->vectors);
	TD_TRY(td_vec_push(&core->threads, thread));
	if (witness->paused.signal.si_signo && !core->signal.si_signo) {
		core->signal = witness->paused.signal;
		*td_vec_last(&core->threads) = core->threads.items[0];
		core->threads.items[0] = thread;
	}
	return NULL;
}

static struct td_error *examine(struct td_coroner *coroner, struct witness *first, size_t count,
				uint64_t limit_bytes)
{
	TD_CLEANUP(td_live_process_close) struct td_live_process process = { -1, -1 };
	TD_CLEANUP(td_core_deinit) struct td_core core = { .pid = first->thread->pid };
	TD_TRY(open_process(coroner, first, &process));
	memcpy(core.name, first->slot->name, sizeof(core.name) - 1);
	size_t absent = 0;
	for (struct witness *witness = first; witness < first + count; witness++) {
		uint32_t pause = witness->slot->pause;
		absent += pause == TD_PAUSE_ASKED && witness->slot->state == TD_SLOT_TAKEN;
		if (pause != TD_PAUSE_PAUSED && pause != TD_PAUSE_CRASHED)
			continue;
		witness->paused = witness->slot->paused;
		core.auxiliary = (struct td_bytes){ (const uint8_t *)witness->paused.auxiliary,
						    sizeof(witness->paused.auxiliary) };
		TD_TRY(add_thread(&process, witness, &core));
	}
	if (!core.threads.count)
		return td_error_new(TD_UNAVAILABLE, "none of its threads could be paused");
	if (absent)
		td_core_shelf_warn(&coroner->shelf, core.pid,
				   td_error_new(TD_UNAVAILABLE,
						"%zu of its threads could not be paused, and have "
						"no registers",
						absent));
	return td_core_shelf_add(&coroner->shelf, &process, &core, limit_bytes);
}

static void release(struct td_slot *slot)
{
	slot->pause = TD_PAUSE_NONE;
	td_futex_wake_all(&slot->pause);
}

// Parents come first. They are small as a rule, and leave the rest of their share to the others.
static void examine_each(struct td_coroner *coroner, const struct witnesses *all)
{
	size_t left = 0;
	for (size_t i = 0; i < all->list.count; i += process_size(all, i))
		left += all->list.items[i].tid != 0;
	struct td_core_shelf *shelf = &coroner->shelf;
	uint64_t room = shelf->limit_bytes;
	for (size_t i = 0; i < all->list.count; i += process_size(all, i)) {
		struct witness *first = &all->list.items[i];
		if (!first->tid)
			continue;
		if (left-- > TD_MAX_CORES) {
			shelf->dropped_count++;
			continue;
		}
		struct td_error *err =
			examine(coroner, first, process_size(all, i), room / (left + 1));
		room -= err ? 0 : td_vec_last(&shelf->cores)->kept_bytes;
		note_refusal(coroner, first, err);
	}
}

// Of the process with that number or, for 0, of all.
static void hold_inquest(struct td_coroner *coroner, uint32_t process)
{
	TD_AUTO_VEC struct witnesses all = { 0 };
	TD_CLEANUP(td_error_freep) struct td_error *err = gather(coroner, process, &all);
	if (err)
		return;
	for (size_t i = 0; i < all.list.count; i += process_size(&all, i))
		ask(coroner, &all.list.items[i], process_size(&all, i));
	await_pauses(&all);
	if (!process)
		td_slots_close(coroner->slots);
	examine_each(coroner, &all);
	td_vec_each (witness, &all.list)
		release(witness->slot);
}

static void examine_crashed(struct td_coroner *coroner)
{
	struct td_slots *slots = coroner->slots;
	for (uint32_t i = 0; i < td_slots_used(slots); i++) {
		struct td_slot *slot = &slots->shared->slots[i];
		if (slot->pause != TD_PAUSE_CRASHED)
			continue;
		TD_LOCK(&coroner->lock);
		const struct td_translated_thread *thread =
			td_slots_thread(slots, coroner->memo, i);
		// Once released, the slot may soon be another thread's.
		if (thread && slot->pause == TD_PAUSE_CRASHED)
			hold_inquest(coroner, thread->process);
		else if (slot->pause == TD_PAUSE_CRASHED)
			release(slot);
	}
}

static void *run(void *context)
{
	struct td_coroner *coroner = context;
	_Atomic uint32_t *crashes = &coroner->slots->shared->crashes;
	while (!coroner->is_ending) {
		uint32_t seen = *crashes;
		examine_crashed(coroner);
		if (!coroner->is_ending)
			td_futex_wait(crashes, seen, IDLE_MS);
	}
	return NULL;
}

struct td_error *td_coroner_start(struct td_coroner *coroner, struct td_slots *slots,
				  int segment_id, uint64_t limit_bytes)
{
	*coroner = (struct td_coroner){ slots, segment_id, .lock = PTHREAD_MUTEX_INITIALIZER,
					.shelf = { limit_bytes } };
	coroner->memo = calloc(1, sizeof(*coroner->memo));
	errno = coroner->memo ? td_start_deaf_thread(&coroner->thread, run, coroner) : ENOMEM;
	if (errno) {
		coroner->slots = NULL;
		return td_error_os("cannot start a thread");
	}
	slots->shared->keeps_memory = true;
	return NULL;
}

void td_coroner_end(struct td_coroner *coroner)
{
	if (coroner->slots) {
		coroner->is_ending = true;
		coroner->slots->shared->crashes++;
		td_futex_wake_all(&coroner->slots->shared->crashes);
		pthread_join(coroner->thread, NULL);
	}
	free(coroner->memo);
	td_core_shelf_deinit(&coroner->shelf);
}

void td_coroner_examine_all(struct td_coroner *coroner)
{
	if (!coroner->slots)
		return;
	TD_LOCK(&coroner->lock);
	hold_inquest(coroner, 0);
}

struct td_error *td_coroner_attach(struct td_coroner *coroner, struct td_bundle *bundle)
{
	if (!coroner->slots)
		return NULL;
	TD_LOCK(&coroner->lock);
	return td_core_shelf_attach(&coroner->shelf, bundle);
}
