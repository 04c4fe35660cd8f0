#include "trace/index/stack/shortcuts.h"

#include <string.h>

#include "base/table.h"

#define FIRST_SLOT_BITS 10
#define MAX_SLOT_BITS 20

struct td_shortcut {
	uint64_t blocks; // from and to; 0 in a free slot
	uint32_t caller;
	uint32_t context : 31;
	uint32_t is_outermost : 1; // no frame below is of the same function, on any path
	uint32_t account;
	uint32_t resume; // the block that a plain return from a call comes to, or TD_NO_BLOCK
	uint32_t instructions, calls; // owed to the profile
};

static inline uint64_t blocks_of(const struct td_transfer *transfer)
{
	return (uint64_t)transfer->to << 32 | transfer->from;
}

// The shortcut, or a free slot for it.
static inline struct td_shortcut *find(struct td_shortcut *slots, unsigned slot_bits,
				       uint64_t blocks, uint32_t caller)
{
	// Contexts are numbered as they first run, and tend to run in that order again. So the
	// first probe lies within a page of those before it, and only later ones go anywhere.
	uint64_t hash = blocks * 0x9e3779b97f4a7c15;
	for (uint32_t at = caller * 4 + (uint32_t)(hash >> 57);; at += (uint32_t)(hash >> 32) | 1) {
		struct td_shortcut *slot = &slots[at & ((1U << slot_bits) - 1)];
		if (TD_LIKELY(slot->blocks == blocks && slot->caller == caller) || !slot->blocks)
			return slot;
	}
}

static void pay(struct td_profile *profile, struct td_shortcut *shortcut)
{
	profile->contexts.items[shortcut->context].self += shortcut->instructions;
	profile->contexts.items[shortcut->caller].self -= shortcut->instructions;
	struct td_account *account = &profile->accounts.items[shortcut->account];
	account->calls += shortcut->calls;
	account->total += shortcut->is_outermost ? shortcut->instructions : 0;
	shortcut->instructions = shortcut->calls = 0;
}

void td_shortcuts_settle(struct td_shortcuts *shortcuts)
{
	td_vec_each (used, &shortcuts->used) {
		pay(shortcuts->profile, &shortcuts->slots[*used]);
		shortcuts->slots[*used].blocks = 0;
	}
	shortcuts->used.count = 0;
}

void td_shortcuts_deinit(struct td_shortcuts *shortcuts)
{
	free(shortcuts->slots);
	td_vec_free(&shortcuts->used);
	td_vec_free(&shortcuts->resumes);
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
	TD_TRY_ALLOC(slots, td_table_alloc((size_t)1 << bits, sizeof(*slots)));
	memset(slots, 0, sizeof(*slots) << bits);
	free(shortcuts->slots);
	shortcuts->slots = slots;
	shortcuts->slot_bits = bits;
	return NULL;
}

static struct td_error *find_resume(struct td_shortcuts *shortcuts, struct td_blocks *blocks,
				    uint32_t from, uint32_t *ret)
{
	if (from >= shortcuts->resumes.count)
		TD_TRY(td_vec_resize(&shortcuts->resumes, (size_t)from + 1));
	*ret = shortcuts->resumes.items[from];
	if (*ret)
		return NULL;
	const struct td_block *call = &blocks->items[from];
	uint64_t address = td_block_end(call);
	if (td_exit_is_call(call->exit) && address < blocks->code->regions.items[call->region].end)
		TD_TRY(td_blocks_get(blocks, call->region, address, call->bits, ret));
	if (blocks->items[*ret].function != call->function)
		*ret = TD_NO_BLOCK;
	shortcuts->resumes.items[from] = *ret;
	return NULL;
}

struct td_error *td_shortcuts_learn(struct td_shortcuts *shortcuts, struct td_blocks *blocks,
				    const struct td_transfer *transfer, uint32_t caller,
				    uint32_t context)
{
	const struct td_profile *profile = shortcuts->profile;
	if (!shortcuts->counts_open_calls && td_profile_is_lost(profile, caller)) {
		td_shortcuts_settle(shortcuts);
		shortcuts->counts_open_calls = true;
	}
	TD_TRY(make_room(shortcuts));
	struct td_shortcut *slot =
		find(shortcuts->slots, shortcuts->slot_bits, blocks_of(transfer), caller);
	if (slot->blocks)
		return NULL;
	uint32_t resume = TD_NO_BLOCK;
	TD_TRY(find_resume(shortcuts, blocks, transfer->from, &resume));
	TD_TRY(td_vec_push(&shortcuts->used, (uint32_t)(slot - shortcuts->slots)));
	uint32_t account = profile->contexts.items[context].account;
	*slot = (struct td_shortcut){
		.blocks = blocks_of(transfer),
		.caller = caller,
		.context = context & INT32_MAX,
		.is_outermost = !shortcuts->counts_open_calls &&
				profile->accounts.items[account].open_frames == 1,
		.account = account,
		.resume = resume,
	};
	return NULL;
}

// `accounts` is NULL unless open calls are counted. It is inlined for either case.
static inline __attribute__((always_inline)) const struct td_transfer *take(
	struct td_shortcuts *shortcuts, struct td_account *accounts, const struct td_transfer *next,
	const struct td_transfer *end, uint32_t context, uint64_t max_length,
	struct td_open_calls *ret)
{
	struct td_shortcut *slots = shortcuts->slots;
	const unsigned slot_bits = shortcuts->slot_bits;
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
			if (accounts)
				accounts[found->account].open_frames++;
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
		if (TD_UNLIKELY(ended->instructions > INT32_MAX))
			pay(shortcuts->profile, ended);
		if (!accounts)
			continue;
		struct td_account *account = &accounts[ended->account];
		account->total += --account->open_frames ? 0 : length;
		if (found)
			accounts[found->account].open_frames++;
	}
	ret->count = (size_t)(above - ret->items);
	return next;
}

const struct td_transfer *td_shortcuts_take(struct td_shortcuts *shortcuts,
					    const struct td_transfer *next,
					    const struct td_transfer *end, uint32_t context,
					    uint64_t max_length, struct td_open_calls *ret)
{
	ret->count = 0;
	if (!shortcuts->used.count)
		return next;
	struct td_account *accounts = shortcuts->profile->accounts.items;
	if (!accounts || !shortcuts->counts_open_calls)
		return take(shortcuts, NULL, next, end, context, max_length, ret);
	next = take(shortcuts, accounts, next, end, context, max_length, ret);
	// Their frames will count them.
	for (size_t i = 0; i < ret->count; i++)
		accounts[ret->items[i].shortcut->account].open_frames--;
	return next;
}
