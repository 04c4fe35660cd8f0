#include "collector/translator/slots.h"

#include <errno.h>
#include <signal.h>

#include "collector/translator/futex.h"

#define HEADER_BYTES ((uint32_t)sizeof(struct td_message_header))
#define BEHIND_BYTES (TD_SLOT_RING_BYTES / 2)
#define PEEK_ATTEMPTS 4
#define MAX_UNTRACED_TEXTS 64
#define MAX_UNTRACED_TEXT_BYTES ((size_t)2 * PATH_MAX)

struct td_slot_reader {
	pthread_mutex_t lock;
	atomic_uint waiters; // the lock is not fair, so draining leaves it to them
	uint32_t tail;	     // our own copy
	struct td_translated_thread *thread;
};

// A slot whose reader is locked.
struct held {
	struct td_slots *slots;
	struct td_repack_memo *memo;
	uint32_t index;
	struct td_slot *slot;
	struct td_slot_reader *reader;
};

struct td_error *td_slots_init(struct td_slots *slots, struct td_translator_shared *shared,
			       struct td_frame_spool *spool)
{
	*slots = (struct td_slots){ .shared = shared,
				    .count = shared->slot_count,
				    .spool = spool,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	td_translated_threads_init(&slots->threads);
	TD_TRY_ALLOC(slots->readers, calloc(slots->count, sizeof(*slots->readers)));
	for (uint32_t i = 0; i < slots->count; i++)
		pthread_mutex_init(&slots->readers[i].lock, NULL);
	TD_TRY_ALLOC(slots->memo, calloc(1, sizeof(*slots->memo)));
	return td_spaces_new(&slots->spaces);
}

void td_slots_deinit(struct td_slots *slots)
{
	td_translated_threads_deinit(&slots->threads);
	if (slots->spaces)
		td_spaces_free(slots->spaces);
	td_vec_each (text, &slots->untraced)
		free(*text);
	td_vec_free(&slots->untraced);
	td_error_free(slots->failure);
	free(slots->memo);
	free(slots->readers);
}

// Takes `err`, which may be NULL.
static void note_failure(struct td_slots *slots, struct td_error *err)
{
	if (!err)
		return;
	TD_LOCK(&slots->lock);
	if (slots->failure)
		td_error_free(err);
	else
		slots->failure = err;
}

struct td_error *td_slots_take_failure(struct td_slots *slots)
{
	TD_LOCK(&slots->lock);
	return TD_TAKE(slots->failure);
}

uint32_t td_slots_used(const struct td_slots *slots)
{
	uint32_t used = slots->shared->slots_used;
	return TD_MIN(used, slots->count);
}

static struct held slot_at(struct td_slots *slots, struct td_repack_memo *memo, uint32_t index)
{
	return (struct held){ slots, memo, index, &slots->shared->slots[index],
			      &slots->readers[index] };
}

static struct held hold(struct td_slots *slots, uint32_t index)
{
	struct held held = slot_at(slots, slots->memo, index);
	held.reader->waiters++;
	pthread_mutex_lock(&held.reader->lock);
	held.reader->waiters--;
	return held;
}

static void let_go(struct held *held)
{
	pthread_mutex_unlock(&held->reader->lock);
}

// The slot's thread, if its packets are still wanted.
static struct td_translated_thread *traced_thread(const struct held *held)
{
	struct td_translated_thread *thread = held->reader->thread;
	return thread && !thread->is_finished ? thread : NULL;
}

static struct td_error *add_untraced(struct td_slots *slots, struct td_bytes body)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text,
		     strndup((const char *)body.data, TD_MIN(body.size, MAX_UNTRACED_TEXT_BYTES)));
	TD_LOCK(&slots->lock);
	td_vec_each (known, &slots->untraced)
		if (!strcmp(*known, text))
			return NULL;
	if (slots->untraced.count == MAX_UNTRACED_TEXTS)
		return NULL;
	TD_TRY(td_vec_reserve(&slots->untraced, 1));
	return td_vec_push(&slots->untraced, TD_TAKE(text));
}

static struct td_error *add_thread(const struct held *held, struct td_bytes body)
{
	struct td_thread_message message;
	if (held->reader->thread || held->slots->is_closed || body.size < sizeof(message))
		return NULL;
	memcpy(&message, body.data, sizeof(message));
	return td_translated_threads_add(&held->slots->threads, &message, held->index,
					 held->slots->spool, &held->reader->thread);
}

static struct td_error *deliver(const struct held *held, enum td_message_kind kind,
				struct td_bytes body)
{
	struct td_translated_thread *thread = traced_thread(held);
	if (kind == TD_MESSAGE_PACKETS)
		return thread ? td_packet_track_add(&thread->track, held->memo, body) : NULL;
	if (kind == TD_MESSAGE_UNTRACED)
		return add_untraced(held->slots, body);
	if (kind == TD_MESSAGE_THREAD)
		TD_TRY(add_thread(held, body));
	return td_spaces_add(held->slots->spaces, kind, body.data, body.size);
}

// Returns the bytes that it takes of the ring, or 0 if it makes no sense.
static uint32_t read_message(const struct held *held, uint32_t unread)
{
	uint32_t offset = held->reader->tail % TD_SLOT_RING_BYTES;
	uint32_t to_end = TD_SLOT_RING_BYTES - offset;
	const volatile struct td_message_header *header = (void *)(held->slot->ring + offset);
	uint32_t kind = header->kind, size = header->size;
	if (kind == TD_MESSAGE_PADDING)
		return to_end <= unread ? to_end : 0;
	if (kind == TD_MESSAGE_NONE || kind > TD_MESSAGE_UNTRACED ||
	    size > TD_MIN(to_end, unread) - HEADER_BYTES)
		return 0;
	struct td_bytes body = { held->slot->ring + offset + HEADER_BYTES, size };
	note_failure(held->slots, deliver(held, kind, body));
	return HEADER_BYTES + ((size + 7) & ~7U);
}

static void publish_tail(const struct held *held)
{
	held->slot->tail = held->reader->tail;
	if (atomic_exchange(&held->slot->is_waiting, false))
		td_futex_wake_all(&held->slot->tail);
}

// Reads up to where the head is now. Returns how far that was.
static uint32_t read_ring(const struct held *held)
{
	struct td_slot_reader *reader = held->reader;
	uint32_t head = held->slot->head & ~7U, backlog = head - reader->tail;
	for (uint32_t published = reader->tail; reader->tail != head;) {
		uint32_t unread = head - reader->tail;
		uint32_t size = unread <= TD_SLOT_RING_BYTES ? read_message(held, unread) : 0;
		if (!size && traced_thread(held))
			note_failure(held->slots, td_packet_track_break(&reader->thread->track));
		reader->tail += size ?: unread;
		if (reader->tail == head || reader->tail - published >= TD_SLOT_RING_BYTES / 4) {
			publish_tail(held);
			published = reader->tail;
		}
	}
	return backlog;
}

// Gives the clip all that the thread has written and that is in no frame. A thread that keeps
// closing messages meanwhile is running, and a moment earlier does as well for it.
static struct td_error *peek(const struct held *held, struct td_clip *clip)
{
	const struct td_packet_track *track = &held->reader->thread->track;
	for (int attempt = 0; attempt < PEEK_ATTEMPTS; attempt++) {
		read_ring(held);
		uint32_t offset = held->reader->tail % TD_SLOT_RING_BYTES;
		const struct td_message_header *header = (void *)(held->slot->ring + offset);
		struct td_bytes loose = { held->slot->ring + offset + HEADER_BYTES };
		if (header->kind == TD_MESSAGE_PACKETS)
			loose.size = TD_SLOT_RING_BYTES - offset - HEADER_BYTES;
		TD_TRY(td_packet_track_peek(track, held->memo, loose, clip));
		atomic_thread_fence(memory_order_acquire);
		if (held->slot->head == held->reader->tail)
			return NULL;
	}
	read_ring(held);
	return td_packet_track_peek(track, held->memo, (struct td_bytes){ 0 }, clip);
}

static void note_state(const struct held *held)
{
	struct td_translated_thread *thread = held->reader->thread;
	memcpy(thread->name, held->slot->name, sizeof(thread->name) - 1);
	thread->ending_tsc = held->slot->ending_tsc;
	thread->fatal_signal = held->slot->fatal_signal;
}

static void finish_thread(const struct held *held)
{
	read_ring(held);
	struct td_translated_thread *thread = traced_thread(held);
	if (!thread)
		return;
	TD_CLEANUP(td_clip_deinit) struct td_clip rest = { 0 };
	note_failure(held->slots,
		     peek(held, &rest) ?: td_packet_track_finish(&thread->track, &rest));
	note_state(held);
	thread->is_finished = true;
}

static bool has_died(const struct td_slot *slot)
{
	pid_t tid = (pid_t)slot->tid, pid = (pid_t)slot->pid;
	if (tid <= 0 || pid <= 0)
		return false;
	// In an exec, a thread takes the leader's id before it can say so.
	return tgkill(pid, tid, 0) < 0 && errno == ESRCH &&
	       (!slot->next_program.process || (kill(pid, 0) < 0 && errno == ESRCH));
}

static void free_slot(const struct held *held)
{
	finish_thread(held);
	held->reader->thread = NULL;
	held->reader->tail = 0;
	struct td_slot *slot = held->slot;
	size_t kept = sizeof(slot->state);
	memset((char *)slot + kept, 0, offsetof(struct td_slot, next_program) - kept);
	slot->next_program.process = 0;
	memset(slot->ring, 0, HEADER_BYTES);
	slot->state = TD_SLOT_FREE;
}

unsigned td_slots_drain(struct td_slots *slots, struct td_repack_memo *memo, bool seeks_dead)
{
	unsigned behind = 0;
	for (uint32_t i = 0; i < td_slots_used(slots); i++) {
		struct held held = slot_at(slots, memo, i);
		if (held.slot->state == TD_SLOT_FREE || held.reader->waiters ||
		    pthread_mutex_trylock(&held.reader->lock))
			continue;
		if (held.slot->state == TD_SLOT_ENDED || (seeks_dead && has_died(held.slot)))
			free_slot(&held);
		else
			behind += read_ring(&held) >= BEHIND_BYTES;
		let_go(&held);
	}
	return behind;
}

void td_slots_catch_up(struct td_slots *slots)
{
	for (uint32_t i = 0; i < td_slots_used(slots); i++) {
		TD_CLEANUP(let_go) struct held held = hold(slots, i);
		read_ring(&held);
	}
}

const struct td_translated_thread *td_slots_thread(struct td_slots *slots,
						   struct td_repack_memo *memo, uint32_t index)
{
	TD_CLEANUP(let_go) struct held held = hold(slots, index);
	if (held.slot->state != TD_SLOT_TAKEN || has_died(held.slot))
		return NULL;
	// The message that names it may be unread.
	held.memo = memo;
	if (!held.reader->thread)
		read_ring(&held);
	return traced_thread(&held);
}

void td_slots_stop(struct td_slots *slots, struct td_translated_thread *thread)
{
	TD_CLEANUP(let_go) struct held held = hold(slots, thread->slot);
	if (thread->is_finished)
		return;
	finish_thread(&held);
	held.slot->is_stopped = true;
}

// Packets are taken in before the run-time is told, as it may write over those that it drops.
void td_slots_close(struct td_slots *slots)
{
	if (slots->is_closed)
		return;
	td_slots_catch_up(slots);
	slots->is_closed = true;
	for (uint32_t i = 0; i < td_slots_used(slots); i++) {
		TD_CLEANUP(let_go) struct held held = hold(slots, i);
		finish_thread(&held);
	}
	slots->shared->is_closed = true;
	for (uint32_t i = 0; i < td_slots_used(slots); i++)
		if (slots->shared->slots[i].is_waiting)
			td_futex_wake_all(&slots->shared->slots[i].tail);
}

void td_thread_view_deinit(struct td_thread_view *view)
{
	td_clip_deinit(&view->packets);
}

struct td_error *td_slots_view(struct td_slots *slots, struct td_translated_thread *thread,
			       struct td_thread_view *view)
{
	TD_CLEANUP(let_go) struct held held = hold(slots, thread->slot);
	if (!thread->is_finished) {
		TD_TRY(peek(&held, &view->packets));
		note_state(&held);
		view->is_tracing = held.slot->state == TD_SLOT_TAKEN && !has_died(held.slot);
	}
	memcpy(view->name, thread->name, sizeof(view->name));
	view->ending_tsc = thread->ending_tsc;
	view->fatal_signal = thread->fatal_signal;
	TD_TRY(td_frame_spool_clip(slots->spool, &thread->track.reel, &view->packets));
	if (!thread->is_finished)
		view->packets.plain_fd = -1; // it may grow
	return NULL;
}

struct td_error *td_slots_warn(struct td_slots *slots, struct td_snapshot *snapshot)
{
	TD_LOCK(&slots->lock);
	td_vec_each (text, &slots->untraced)
		TD_TRY(td_snapshot_warn_untraced(snapshot, *text));
	uint32_t count = slots->shared->untraced_threads;
	if (!count)
		return NULL;
	return td_warn(&snapshot->bundle->warnings, "untraced-threads",
		       "%u threads were not traced, as only %u can be at a time", count,
		       slots->count);
}
