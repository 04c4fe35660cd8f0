// A return is predicted, by the processor and by a PT decoder, to go to the latest call. So a call
// is a real call, whose address in the cache then moves from the stack to the thread's `returns`.
// A return is a real return to there, where the program's own address is checked. If it is as
// expected, one bit is written. Anything else is an indirect branch.
//
// An indirect branch jumps by the low bits of its target to a chain of entries. Each compares the
// target with its own, by `lea` and `jrcxz`, which leave the flags alone.
#include "collector/translator/runtime/code/transfer.h"

#include "collector/software/packet_writer.h"
#include "collector/translator/runtime/stream.h"

#define JRCXZ 0xe3
#define UNCHECKED_BITS 10
#define ONE_TAKEN (TD_NO_BRANCHES << 1 | 1)

static struct td_arena *const hot = &td_cache.hot;

static uint32_t address_of(const void *pointer)
{
	return (uint32_t)(uintptr_t)pointer;
}

static struct td_link *keep(struct td_link fields)
{
	struct td_link *link = td_cache_allocate(sizeof(*link));
	*link = fields;
	return link;
}

static void emit_enter(struct td_arena *code, const struct td_link *link)
{
	td_emit_constant(code, TD_R10, address_of(link));
	td_emit_jump(code, address_of(td_enter));
}

struct td_link *td_link_new(struct td_link fields)
{
	struct td_link *link = keep(fields);
	link->trampoline = td_here(&td_cache.cold);
	td_emit_swap(&td_cache.cold, link->loaded, 0);
	emit_enter(&td_cache.cold, link);
	return link;
}

static struct td_link *new_direct(uint64_t source, uint64_t target)
{
	return td_link_new(
		(struct td_link){ .kind = TD_LINK_DIRECT, .source = source, .target = target });
}

bool td_needs_room_check(uint64_t from, uint64_t to)
{
	return to <= from || (from ^ to) >> UNCHECKED_BITS;
}

static void emit_restore_rcx(bool is_spilled)
{
	if (is_spilled)
		td_emit_load(hot, TD_RCX, TD_AT_SPILL);
	else
		td_emit(hot, "\x4c\x89\xd1"); // mov %r10, %rcx
}

// Where a check goes if the chunk is full. It comes first, so that the link's jump can be last.
static uint8_t *emit_on_full(const struct td_link *link, bool is_spilled)
{
	uint8_t *on_full = hot->at;
	emit_restore_rcx(is_spilled);
	td_emit_jump(hot, link->trampoline);
	return on_full;
}

// Returns the jump that is taken if the chunk is full.
static uint8_t *emit_room_check(bool is_spilled)
{
	if (!is_spilled)
		td_emit(hot, "\x49\x89\xca"); // mov %rcx, %r10
	td_emit(hot, "\x41\x0f\xb6\x4b");     // movzbl TD_LOOK_AHEAD(%r11), %ecx
	td_emit_number(hot, TD_LOOK_AHEAD, 1);
	uint8_t *if_full = td_emit_short_jump(hot, JRCXZ);
	emit_restore_rcx(is_spilled);
	return if_full;
}

// Without an `on_full` there is no check.
static void emit_onward(struct td_link *link, uint8_t *on_full, bool is_spilled)
{
	if (on_full)
		td_land(&(struct td_arena){ on_full }, emit_room_check(is_spilled));
	link->site = td_emit_site(hot, TD_ALWAYS, link->trampoline);
}

// The same where there was no place for an `on_full` before.
static void emit_checked_onward(struct td_link *link, bool is_spilled)
{
	uint8_t *if_full = emit_room_check(is_spilled);
	emit_onward(link, NULL, is_spilled);
	td_land(hot, if_full);
	emit_on_full(link, is_spilled);
}

struct td_link *td_emit_direct(uint64_t source, uint64_t target, bool checks_room)
{
	struct td_link *link = new_direct(source, target);
	if (checks_room)
		emit_checked_onward(link, false);
	else
		emit_onward(link, NULL, false);
	return link;
}

void td_emit_leave(enum td_link_kind kind, uint64_t source, uint64_t target)
{
	emit_enter(hot, keep((struct td_link){ .kind = kind, .source = source, .target = target }));
}

struct td_link *td_emit_taken(struct td_link *branch)
{
	struct td_link *link = new_direct(0, branch->target);
	uint8_t *on_full = td_needs_room_check(branch->source, branch->target) ?
				   emit_on_full(link, false) :
				   NULL;
	uint32_t start = td_here(hot);
	td_emit_swap(hot, branch->loaded, 0);
	td_emit_branches(hot, branch->branches);
	emit_onward(link, on_full, false);
	td_link_patch(branch, start);
	return link;
}

// Goes on only if %r10 is `expected`, and then %rcx is 0.
static void emit_compare(uint64_t expected, uint32_t otherwise)
{
	td_emit_constant(hot, TD_RCX, -expected);
	td_emit(hot, "\x4a\x8d\x0c\x11\xe3\x05"); // lea (%rcx,%r10), %rcx; jrcxz over the jump
	td_emit_jump(hot, otherwise);
}

struct td_link *td_emit_entry(uint64_t target)
{
	_Atomic uint32_t *chain = &td_entries[(uint16_t)target];
	struct td_link *link = new_direct(0, target);
	uint8_t *on_full = emit_on_full(link, true);
	uint32_t start = td_here(hot);
	emit_compare(target, address_of(td_indirect_missed) + *chain);
	td_emit(hot, "\x4d\x89\x53\x01\x41\xc6\x03"); // mov %r10, 1(%r11); movb $TIP, (%r11)
	td_emit_number(hot, td_encode_ip(TD_OP_TIP, 0, TD_NO_LAST_IP).bytes, 1);
	td_emit(hot, "\x4d\x8d\x5b\x07"); // lea 7(%r11), %r11
	emit_onward(link, on_full, true);
	*chain = start - address_of(td_indirect_missed);
	return link;
}

// The call, and what its return leads to. The caller lands the result where the call goes.
static uint8_t *emit_call_and_landing(uint64_t return_address)
{
	struct td_link *link = new_direct(0, return_address);
	td_emit(hot, "\xe8\0\0\0\0");
	uint8_t *call = hot->at;
	emit_compare(return_address, address_of(td_return_unmatched));
	td_emit(hot, "\x4c\x89\x54\x24\xf8"); // mov %r10, -8(%rsp): as the program left it
	td_emit_branches(hot, ONE_TAKEN);
	emit_checked_onward(link, true);
	return call;
}

// Swaps the cache's return address on the stack for the program's, by way of `scratch`.
static void emit_push_return(uint8_t *call, uint64_t return_address, enum td_guest_register scratch)
{
	*(uint32_t *)(call - 4) = (uint32_t)(hot->at - call);
	td_emit_on_thread(hot, false, 0x0fb6, scratch, TD_AT_RETURN_TOP); // movzbl
	if (scratch == TD_R10)
		td_emit(hot, "\x45\x8d\x52\x08"); // lea 8(%r10), %r10d
	else
		td_emit(hot, "\x8d\x49\x08"); // lea 8(%rcx), %ecx
	td_emit_on_thread(hot, false, 0x88, scratch, TD_AT_RETURN_TOP);
	if (scratch == TD_R10)
		td_emit(hot, "\x65\x41\x8f\x82"); // pop %gs:TD_AT_RETURNS(%r10)
	else
		td_emit(hot, "\x65\x8f\x81");
	td_emit_number(hot, TD_AT_RETURNS, 4);
	td_emit_constant(hot, scratch, return_address);
	if (scratch == TD_R10)
		td_emit(hot, "\x41\x52"); // push %r10
	else
		td_emit(hot, "\x51");
}

void td_emit_call(const struct td_guest_instruction *call, unsigned branches, bool checks_room)
{
	uint8_t *real_call = emit_call_and_landing(td_next_address(call));
	struct td_link *link = new_direct(call->address, call->target);
	uint8_t *on_full = checks_room ? emit_on_full(link, false) : NULL;
	emit_push_return(real_call, td_next_address(call), TD_R10);
	td_emit_branches(hot, branches);
	emit_onward(link, on_full, false);
}

// A branch to an address that cannot exist faults where it is, so it may have to be found again.
static void emit_site_note(const struct td_guest_instruction *instruction, int8_t pushed)
{
	td_emit_on_thread(hot, false, 0xc7, 0, TD_AT_SITE);
	td_emit_number(hot,
		       address_of(keep((struct td_link){ .kind = TD_LINK_INDIRECT,
							 .source = instruction->address,
							 .pushed = pushed })),
		       4);
}

void td_emit_return(const struct td_guest_instruction *instruction, unsigned branches)
{
	td_emit(hot, "\x41\x5a"); // pop %r10
	td_emit_branches(hot, branches);
	emit_site_note(instruction, -8);
	td_emit_store(hot, TD_RCX, TD_AT_SPILL);
	td_emit_on_thread(hot, false, 0x0fb6, TD_RCX, TD_AT_RETURN_TOP);
	td_emit(hot, "\x65\xff\xb1"); // push %gs:TD_AT_RETURNS(%rcx)
	td_emit_number(hot, TD_AT_RETURNS, 4);
	td_emit(hot, "\x8d\x49\xf8"); // lea -8(%rcx), %ecx
	td_emit_on_thread(hot, false, 0x88, TD_RCX, TD_AT_RETURN_TOP);
	td_emit(hot, "\xc3");
}

void td_emit_indirect(const struct td_guest_instruction *instruction, unsigned branches)
{
	bool is_call = instruction->flow == TD_FLOW_INDIRECT_CALL;
	uint64_t next = td_next_address(instruction);
	if (is_call)
		emit_push_return(emit_call_and_landing(next), next, TD_RCX);
	td_emit_branches(hot, branches);
	emit_site_note(instruction, is_call ? 8 : 0);
	td_emit(hot, "\x41\x0f\xb7\xca\x8b\x0c\x8d"); // movzwl %r10w, %ecx; mov
						      // td_entries(,%rcx,4), %ecx
	td_emit_number(hot, address_of((const void *)td_entries), 4);
	td_emit(hot, "\x8d\x89"); // lea td_indirect_missed(%rcx), %ecx
	td_emit_number(hot, address_of(td_indirect_missed), 4);
	td_emit(hot, "\xff\xe1"); // jmp *%rcx
}
