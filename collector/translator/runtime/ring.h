// A thread's slot in the memory that is shared with the recorder: see protocol.h.
#pragma once

#include "collector/translator/runtime/thread.h"

extern struct td_translator_shared *td_recorder;

bool td_recorder_has_died(void);
// Whether the recorder has stopped listening, or died.
bool td_recorder_has_gone(void);

// Finds a free one. It is NULL if there is none, and then the thread runs unrecorded.
struct td_slot *td_slot_take(void);
void td_slot_end(struct td_slot *slot);
// Lets the recorder tell whether the calling thread is alive.
void td_slot_identify(struct td_slot *slot, bool is_new_process);

// Room at the head for a message of `size` bytes, or NULL if the recorder has gone. It may wait.
struct td_message_header *td_ring_reserve(struct td_slot *slot, size_t size);
// Moves the head past the message there.
void td_ring_publish(struct td_slot *slot, enum td_message_kind kind, size_t size);
