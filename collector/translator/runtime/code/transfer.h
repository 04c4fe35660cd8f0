// The code that takes the place of a branch: it writes the branch's packet, and finds its target.
// All of it goes to the hot arena, and needs the lock.
#pragma once

#include "collector/translator/runtime/code/decode.h"
#include "collector/translator/runtime/code/emit.h"

// A link with a trampoline, which first unloads the registers. `fields` has all but the addresses
// in the cache.
struct td_link *td_link_new(struct td_link fields);

// Whether a jump must look at the room in its chunk. Without a look, code can only go forward
// within a kilobyte, where too few branches fit to overrun the slack.
bool td_needs_room_check(uint64_t from, uint64_t to);

// These begin with no register loaded.
struct td_link *td_emit_direct(uint64_t source, uint64_t target, bool checks_room);
void td_emit_leave(enum td_link_kind kind, uint64_t source, uint64_t target);

// The first instruction of each of these may fault, as the program's would.
void td_emit_call(const struct td_guest_instruction *call, unsigned branches, bool checks_room);
void td_emit_return(const struct td_guest_instruction *instruction, unsigned branches);
// The target is in %r10, and %rcx is spilled.
void td_emit_indirect(const struct td_guest_instruction *instruction, unsigned branches);

// These make code that a link or an indirect branch was missing, and return its own way on.
struct td_link *td_emit_taken(struct td_link *branch);
struct td_link *td_emit_entry(uint64_t target);
