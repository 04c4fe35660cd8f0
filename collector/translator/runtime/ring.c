#include "collector/translator/runtime/ring.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <time.h>

#define HEADER_BYTES sizeof(struct td_message_header)
#define ROOM_WAIT_NS 100000000
#define SLOT_WAIT_NS 2000000
#define SLOT_TRIES 10

struct td_translator_shared *td_recorder;
static bool is_in_recorders_namespace;

bool td_recorder_has_died(void)
{
	return td_recorder->recorder_mutex[0] & FUTEX_OWNER_DIED;
}

bool td_recorder_has_gone(void)
{
	return td_recorder->is_closed || td_recorder_has_died();
}

static void wake_recorder(void)
{
	td_recorder->doorbell++;
	if (td_recorder->sleepers)
		td_sys(SYS_futex, &td_recorder->doorbell, FUTEX_WAKE, 1);
}

static struct td_slot *try_slots(void)
{
	for (uint32_t i = 0; i < td_recorder->slot_count; i++) {
		struct td_slot *slot = &td_recorder->slots[i];
		uint32_t state = TD_SLOT_FREE;
		if (slot->state != state ||
		    !atomic_compare_exchange_strong(&slot->state, &state, TD_SLOT_TAKEN))
			continue;
		uint32_t used = td_recorder->slots_used;
		while (used <= i &&
		       !atomic_compare_exchange_weak(&td_recorder->slots_used, &used, i + 1))
			continue;
		return slot;
	}
	return NULL;
}

struct td_slot *td_slot_take(void)
{
	for (int i = 0; i < SLOT_TRIES && !td_recorder_has_gone(); i++) {
		struct td_slot *slot = try_slots();
		if (slot)
			return slot;
		wake_recorder();
		td_sys(SYS_nanosleep, (&(struct timespec){ .tv_nsec = SLOT_WAIT_NS }));
	}
	if (!td_recorder_has_gone())
		td_recorder->untraced_threads++;
	return NULL;
}

void td_slot_end(struct td_slot *slot)
{
	slot->state = TD_SLOT_ENDED;
	wake_recorder();
}

void td_slot_identify(struct td_slot *slot, bool is_new_process)
{
	struct stat st;
	if (is_new_process)
		is_in_recorders_namespace = !td_sys(SYS_stat, "/proc/self/ns/pid", &st) &&
					    st.st_ino == td_recorder->pid_namespace;
	if (!is_in_recorders_namespace)
		return;
	slot->pid = (uint32_t)td_sys(SYS_getpid);
	slot->tid = (uint32_t)td_sys(SYS_gettid);
}

static struct td_message_header *header_at(struct td_slot *slot, uint32_t position)
{
	return (void *)(slot->ring + position % TD_SLOT_RING_BYTES);
}

// The header after a message must be free too: it says that nothing has been begun there.
static bool await_room(struct td_slot *slot, size_t bytes)
{
	for (;;) {
		uint32_t tail = slot->tail;
		if (slot->head - tail + bytes + HEADER_BYTES <= TD_SLOT_RING_BYTES)
			return true;
		if (td_recorder_has_gone())
			return false;
		slot->is_waiting = true;
		wake_recorder();
		td_sys(SYS_futex, &slot->tail, FUTEX_WAIT, tail,
		       (&(struct timespec){ .tv_nsec = ROOM_WAIT_NS }));
	}
}

struct td_message_header *td_ring_reserve(struct td_slot *slot, size_t size)
{
	size_t bytes = HEADER_BYTES + td_round_up(size, 8);
	size_t to_end = TD_SLOT_RING_BYTES - slot->head % TD_SLOT_RING_BYTES;
	if (bytes > to_end) {
		if (!await_room(slot, to_end))
			return NULL;
		td_ring_publish(slot, TD_MESSAGE_PADDING, to_end - HEADER_BYTES);
	}
	return await_room(slot, bytes) ? header_at(slot, slot->head) : NULL;
}

void td_ring_publish(struct td_slot *slot, enum td_message_kind kind, size_t size)
{
	uint32_t head = slot->head, next = head + (uint32_t)(HEADER_BYTES + td_round_up(size, 8));
	struct td_message_header *header = header_at(slot, head);
	header->size = (uint32_t)size;
	atomic_store_explicit(&header->kind, kind, memory_order_release);
	atomic_store_explicit(&header_at(slot, next)->kind, TD_MESSAGE_NONE, memory_order_release);
	atomic_store_explicit(&slot->head, next, memory_order_release);
	if ((head ^ next) >= TD_SLOT_RING_BYTES / 8)
		wake_recorder();
}
