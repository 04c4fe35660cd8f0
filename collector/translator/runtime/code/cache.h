// The code cache, which all threads share.
//
// Code in it is never changed but for the targets of its jumps, and never reused until the cache is
// full. Then it is emptied, once every thread has come out, as each does within a chunk of packets.
#pragma once

#include "collector/translator/runtime/thread.h"

// Of the program's code.
#define TD_MAX_FRAGMENT_BYTES 240

// Which of %r10 and %r11 hold the program's values.
#define TD_LOADED_BOTH (1U << TD_R10 | 1U << TD_R11)

// A place in translated code where the program's state is known: it is about to run an instruction.
// Every instruction that can fault has one.
struct td_point {
	uint16_t code_offset;
	uint16_t loaded;
	uint8_t offset;	  // of the instruction
	uint8_t branches; // not taken and not written yet, under a stop bit
	uint8_t borrowed; // the register that is spilled, or TD_NO_REGISTER
};

// The translation of straight-line code. It may be left at each conditional branch.
struct td_fragment {
	uint64_t start;
	uint64_t successor;		  // where it always leads, if it writes no packet; or 0
	struct td_fragment *_Atomic next; // in its bucket
	struct td_link *incoming;
	const struct td_point *points;
	const uint8_t *bytes; // as they were translated, if they can change; or NULL
	uint32_t code;
	uint32_t on_stale; // where it goes if it finds them changed, or its thread's epoch older
	uint32_t epoch;
	uint8_t length, point_count;
	bool ends_in_call;
};

enum td_link_kind {
	TD_LINK_DIRECT, // `source` is the instruction that leads there, or 0 if it has written a
			// packet
	TD_LINK_TAKEN, // a branch whose packet is not written yet; `source` is its fragment's start
	TD_LINK_INDIRECT,  // it only says where the branch is
	TD_LINK_SYSCALL,   // at `source`; the next instruction is at `target`
	TD_LINK_INTERRUPT, // one has been made
	TD_LINK_STEP,	   // the instruction at `target` is to be run where it is
	TD_LINK_STALE,
	TD_LINK_GOROUTINE, // Go is switching to the one in %r14, and goes on at `target`
	TD_LINK_ABORT,	   // of a restartable sequence, to `target`; the fragment began at `source`
};

// A way out of translated code. It leads to the run-time until it is linked to more code.
struct td_link {
	uint64_t source, target;
	struct td_link *next; // of those that lead to the same fragment
	uint32_t site;	      // the displacement of its jump
	uint32_t trampoline;  // its way to the run-time
	uint16_t loaded;
	uint8_t kind;
	uint8_t branches;
	int8_t pushed;		     // by an indirect branch: bytes of stack
	_Atomic uint8_t passes_left; // before it may be linked: see schedule.h
	bool is_linked;
	bool is_in_silent_loop, loop_has_call; // a loop without packets is never linked
};

struct td_arena {
	uint8_t *at;
};

struct td_cache {
	struct td_arena hot, cold, data;
	struct td_fragment *fragments; // in the order of their code
	_Atomic size_t fragment_count;
	uint32_t generation; // rises each time that it is emptied
	atomic_bool is_emptying;
	bool has_changeable_code;
};

extern struct td_cache td_cache;
// By the low bits of an address, the first code to try for an indirect branch there, as a distance
// from td_indirect_missed.
extern _Atomic uint32_t td_entries[1 << 16];

bool td_cache_init(void);

// Whether the thread may use the cache without the lock, until it leaves it. Leave it either way.
bool td_cache_enter(struct td_guest_thread *thread);
// These need that, or the lock. Each may give NULL.
struct td_fragment *td_cache_find(uint64_t address);
const struct td_fragment *td_cache_fragment_at(uint64_t code);
const struct td_point *td_fragment_point_at(const struct td_fragment *fragment, uint64_t code);

// The rest need the lock.

// Makes room for a few fragments. Returns false if what the thread knew of the cache has gone.
bool td_cache_prepare(struct td_guest_thread *thread);
// Zeroed, and aligned to 8.
void *td_cache_allocate(size_t size);
// Its code is complete.
void td_cache_add(const struct td_fragment *fragment);
// Points a link's jump at `code`.
void td_link_patch(struct td_link *link, uint32_t code);
// The same, until the fragment is dropped.
void td_link_attach(struct td_link *link, struct td_fragment *fragment);

enum td_drop { TD_DROP_ALL, TD_DROP_CHANGEABLE, TD_DROP_CHANGED };

// Drops fragments that overlap a range. A thread that is in one runs to its end.
void td_cache_drop(uint64_t start, uint64_t end, enum td_drop which);
