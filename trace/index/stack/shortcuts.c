#include "trace/index/stack/shortcuts.h"

#define FIRST_SLOT_BITS 10
#define MAX_SLOT_BITS 20

struct td_shortcut {
	uint64_t blocks; // from and to; 0 in a free slot
	uint32_t caller;
	uint32_t context : 31;
	uint32_t is_outermost : 1; // no frame below is of the same function
	uint64_t instructions;
	uint32_t calls;
	uint32_t resume; // the block that a plain return from a call comes to, or TD_NO_BLOCK
};

static inline uint64_t blocks_of(const struct td_transfer *transfer)
{
	return (uint64_t)transfer->to << 32 | transfer->from;
}

// The shortcut, or a free slot for it.
static inline struct td_shortcut *find(struct td_shortcut *slots, unsigned slot_bits,
				       uint64_t blocks, uint32_t caller)
{
	// Fibonacci hashing: both constants are a power of two over the golden ratio.
	// The caller is the last to be known, so it passes through no multiplication.
	uint32_t at = (uint32_t)(blocks * 0x9e3779b97f4a7c15 >> 40) ^ caller;
	for (;; at += 0x9e3779b1) {
		struct td_shortcut *slot = &slots[at & ((1U << slot_bits) - 1)];
		if (TD_LIKELY(slot->blocks == blocks && slot->caller == caller) || !slot->blocks)
			return slot;
	}
}

void td_shortcuts_settle(struct td_shortcuts *shortcuts)
{
	struct td_profile *profile = shortcuts->profile;
	td_vec_each (used, &shortcuts->used) {
		struct td_shortcut *shortcut = &shortcuts->slots[*used];
		struct td_context *context = &profile->contexts.items[shortcut->context];
		context->self += shortcut->instructions;
		profile->contexts.items[shortcut->caller].self -= shortcut->instructions;
		struct td_account *account = &profile->accounts.items[context->account];
		account->calls += shortcut->calls;
		account->total += shortcut->is_outermost ? shortcut->instructions : 0;
		*shortcut = (struct td_shortcut){ 0 };
	}
	shortcuts->used.count = 0;
	shortcuts->taken = 0;
}

void td_shortcuts_deinit(struct td_shortcuts *shortcuts)
{
	free(shortcuts->slots);
	td_vec_free(&shortcuts->used);
}

// Keeps the table sparse, so that the first probe nearly always hits.
static struct td_error *make_room(struct td_shortcuts *shortcuts)
{
	if (shortcuts->used.count < (1U << shortcuts->slot_bits) / 4)
		return NULL;
	td_shortcuts_settle(shortcuts);
	if (shortcuts->slot_bits == MAX_SLOT_BITS)
		return NULL;
	unsigned bits = TD_MAX(shortcuts->slot_bits + 1, (unsigned)FIRST_SLOT_BITS);
	struct td_shortcut *slots = NULL;
	TD_TRY_ALLOC(slots, calloc((size_t)1 << bits, sizeof(*slots)));
	free(shortcuts->slots);
	shortcuts->slots = slots;
	shortcuts->slot_bits = bits;
	return NULL;
}

static struct td_error *find_resume(struct td_blocks *blocks, const struct td_block *call,
				    uint32_t *ret)
{
	*ret = TD_NO_BLOCK;
	uint64_t address = td_block_end(call);
	if (td_exit_is_call(call->exit) && address < blocks->code->regions.items[call->region].end)
		TD_TRY(td_blocks_get(blocks, call->region, address, call->bits, ret));
	if (blocks->items[*ret].function != call->function)
		*ret = TD_NO_BLOCK;
	return NULL;
}

struct td_error *td_shortcuts_learn(struct td_shortcuts *shortcuts, struct td_blocks *blocks,
				    const struct td_transfer *transfer, uint32_t caller,
				    uint32_t context)
{
	const struct td_profile *profile = shortcuts->profile;
	if (td_profile_is_lost(profile, caller))
		return NULL;
	TD_TRY(make_room(shortcuts));
	struct td_shortcut *slot =
		find(shortcuts->slots, shortcuts->slot_bits, blocks_of(transfer), caller);
	if (slot->blocks)
		return NULL;
	uint32_t resume = TD_NO_BLOCK;
	TD_TRY(find_resume(blocks, &blocks->items[transfer->from], &resume));
	TD_TRY(td_vec_push(&shortcuts->used, (uint32_t)(slot - shortcuts->slots)));
	const struct td_account *account =
		&profile->accounts.items[profile->contexts.items[context].account];
	*slot = (struct td_shortcut){ .blocks = blocks_of(transfer),
				      .caller = caller,
				      .context = context & INT32_MAX,
				      .is_outermost = account->open_frames == 1,
				      .resume = resume };
	return NULL;
}

const struct td_transfer *td_shortcuts_take(struct td_shortcuts *shortcuts,
					    const struct td_transfer *next,
					    const struct td_transfer *end, uint32_t context,
					    uint64_t max_length, struct td_open_calls *ret)
{
	ret->count = 0;
	if (shortcuts->taken > INT32_MAX) // before a count of calls can overflow
		td_shortcuts_settle(shortcuts);
	if (!shortcuts->used.count)
		return next;
	struct td_shortcut *slots = shortcuts->slots;
	const unsigned slot_bits = shortcuts->slot_bits;
	const struct td_transfer *first = next;
	struct td_open_call *above = ret->items;
	for (; next < end; next++) {
		enum td_exit exit = td_transfer_exit(next);
		uint32_t offset = td_transfer_offset(next);
		struct td_shortcut *found = NULL;
		if (td_exit_is_call(exit)) {
			found = find(slots, slot_bits, blocks_of(next), context);
			if (TD_UNLIKELY(!found->blocks || above == ret->items + TD_SHORTCUT_DEPTH))
				break;
			*above++ = (struct td_open_call){ .shortcut = found,
							  .offset = offset,
							  .site = next->from,
							  .to = next->to,
							  .caller = context,
							  .resume = found->resume };
			context = found->context;
			continue;
		}
		// With no open call, `top` stays at `above`.
		struct td_open_call *top = above - (above > ret->items);
		if (TD_UNLIKELY(top == above || offset - top->offset >= max_length))
			break;
		struct td_shortcut *ended = top->shortcut;
		uint32_t length = offset - top->offset;
		if (exit == TD_EXIT_RETURN) {
			if (TD_UNLIKELY(next->to != top->resume))
				break;
			context = top->caller;
			above--;
		} else {
			found = find(slots, slot_bits, blocks_of(next), top->caller);
			if (TD_UNLIKELY(!found->blocks))
				break;
			context = found->context;
			top->shortcut = found;
			top->offset = offset;
			top->to = next->to;
		}
		ended->instructions += length;
		ended->calls++;
	}
	shortcuts->taken += (uint64_t)(next - first);
	ret->count = (size_t)(above - ret->items);
	return next;
}
