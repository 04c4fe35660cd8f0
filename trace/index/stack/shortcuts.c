#include "trace/index/stack/shortcuts.h"

#include <string.h>

#include "base/table.h"

#define FIRST_SLOT_BITS 10
#define MAX_SLOT_BITS 20
#define TRANSFERS_AHEAD 96
#define MAX_OWED_NESTS (INT32_MAX / TD_LONG_CALL)

// That of a nest has only `blocks`, `caller` and `calls`.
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

static void pay_nest(struct td_shortcuts *shortcuts, struct td_shortcut *nest);

// It is inlined for either way of counting. Each call counts so many `times`.
static inline __attribute__((always_inline)) void take(struct td_shortcuts *shortcuts,
						       bool counts_open_calls, uint32_t times,
						       struct td_open_calls *open,
						       struct td_transfer_span *span)
{
	struct td_shortcut *slots = shortcuts->slots;
	const unsigned slot_bits = shortcuts->slot_bits;
	struct td_account *accounts = shortcuts->profile->accounts.items;
	struct td_open_call *above = open->items + open->count;
	uint32_t context = open->context, base = span->base;
	const struct td_transfer *next = span->next;
	for (const struct td_transfer *end = span->end; next < end; next++) {
		// They are read once, and should not push the shortcuts out of the cache.
		__builtin_prefetch(next + TRANSFERS_AHEAD, 0, 0);
		enum td_exit exit = td_transfer_exit(next);
		uint32_t offset = base + td_transfer_offset(next);
		struct td_shortcut *found = NULL;
		if (td_exit_is_call(exit)) {
			found = find(slots, slot_bits, blocks_of(next), context);
			if (TD_UNLIKELY(!found->blocks || above == open->items + TD_SHORTCUT_DEPTH))
				break;
			*above++ = (struct td_open_call){ .shortcut = found,
							  .offset = offset,
							  .site = next->from,
							  .to = next->to,
							  .caller = context,
							  .resume = found->resume };
			context = found->context;
			if (counts_open_calls)
				accounts[found->account].open_frames++;
			continue;
		}
		if (td_transfer_is_nest(next)) {
			found = counts_open_calls ?
					NULL :
					find(slots, slot_bits, blocks_of(next), context);
			if (!found || !found->blocks)
				break;
			if (TD_UNLIKELY(++found->calls == MAX_OWED_NESTS))
				pay_nest(shortcuts, found);
			continue;
		}
		// With no open call, `top` stays at `above`.
		struct td_open_call *top = above - (above > open->items);
		if (TD_UNLIKELY(top == above || offset - top->offset >= TD_LONG_CALL))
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
		ended->instructions += length * times;
		ended->calls += times;
		if (TD_UNLIKELY(ended->instructions > INT32_MAX))
			pay(shortcuts->profile, ended);
		if (!counts_open_calls)
			continue;
		struct td_account *account = &accounts[ended->account];
		account->total += --account->open_frames ? 0 : length;
		if (found)
			accounts[found->account].open_frames++;
	}
	open->count = (size_t)(above - open->items);
	open->context = context;
	span->next = next;
}

void td_shortcuts_take(struct td_shortcuts *shortcuts, struct td_open_calls *open,
		       struct td_transfer_span *span)
{
	if (!shortcuts->used.count)
		return;
	if (shortcuts->counts_open_calls)
		take(shortcuts, true, 1, open, span);
	else
		take(shortcuts, false, 1, open, span);
}

static void pay_nest(struct td_shortcuts *shortcuts, struct td_shortcut *nest)
{
	struct td_transfer whole = { 0, (uint32_t)nest->blocks, (uint32_t)(nest->blocks >> 32) };
	const struct td_transfer *first = td_nest_transfers(shortcuts->nests, &whole);
	struct td_open_calls open;
	open.context = nest->caller;
	open.count = 0;
	if (nest->calls)
		take(shortcuts, false, nest->calls, &open,
		     &(struct td_transfer_span){ first, first + whole.to });
	nest->calls = 0;
}

void td_shortcuts_settle(struct td_shortcuts *shortcuts)
{
	// A nest is paid through the shortcuts of its calls, which are older.
	while (shortcuts->used.count) {
		struct td_shortcut *slot =
			&shortcuts->slots[shortcuts->used.items[--shortcuts->used.count]];
		if ((uint32_t)slot->blocks >= TD_FIRST_NEST)
			pay_nest(shortcuts, slot);
		else
			pay(shortcuts->profile, slot);
		slot->blocks = 0;
	}
}

void td_shortcuts_deinit(struct td_shortcuts *shortcuts)
{
	free(shortcuts->slots);
	td_vec_free(&shortcuts->used);
	td_vec_free(&shortcuts->resumes);
}

void td_shortcuts_let_go(struct td_shortcuts *shortcuts, const struct td_open_calls *open)
{
	// Their frames will count them.
	for (size_t i = 0; shortcuts->counts_open_calls && i < open->count; i++)
		shortcuts->profile->accounts.items[open->items[i].shortcut->account].open_frames--;
}

// The table stays sparse, so that the first probe nearly always hits.
static size_t capacity(unsigned slot_bits)
{
	return ((size_t)1 << slot_bits) / 4;
}

static bool has_room(const struct td_shortcuts *shortcuts)
{
	return shortcuts->used.count < capacity(shortcuts->slot_bits);
}

static bool must_count_open_calls(const struct td_shortcuts *shortcuts, uint32_t caller)
{
	return !shortcuts->counts_open_calls && td_profile_is_lost(shortcuts->profile, caller);
}

struct td_error *td_shortcuts_prepare(struct td_shortcuts *shortcuts, uint32_t context)
{
	if (must_count_open_calls(shortcuts, context)) {
		td_shortcuts_settle(shortcuts);
		shortcuts->counts_open_calls = true;
	}
	if (has_room(shortcuts))
		return NULL;
	td_shortcuts_settle(shortcuts);
	if (shortcuts->slot_bits == MAX_SLOT_BITS)
		return NULL;
	unsigned bits = TD_MAX(shortcuts->slot_bits + 1, (unsigned)FIRST_SLOT_BITS);
	TD_TRY(td_vec_reserve(&shortcuts->used, capacity(bits)));
	struct td_shortcut *slots = NULL;
	TD_TRY_ALLOC(slots, td_table_alloc((size_t)1 << bits, sizeof(*slots)));
	memset(slots, 0, sizeof(*slots) << bits);
	free(shortcuts->slots);
	shortcuts->slots = slots;
	shortcuts->slot_bits = bits;
	return NULL;
}

static void fill(struct td_shortcuts *shortcuts, struct td_shortcut *slot,
		 struct td_shortcut shortcut)
{
	*slot = shortcut;
	shortcuts->used.items[shortcuts->used.count++] = (uint32_t)(slot - shortcuts->slots);
}

static struct td_error *find_resume(struct td_shortcuts *shortcuts, uint32_t from, uint32_t *ret)
{
	struct td_blocks *blocks = shortcuts->blocks;
	if (from >= shortcuts->resumes.count)
		TD_TRY(td_vec_resize(&shortcuts->resumes, (size_t)from + 1));
	*ret = shortcuts->resumes.items[from];
	if (*ret)
		return NULL;
	const struct td_block *call = &blocks->items[from];
	uint64_t address = td_block_end(call);
	if (address < blocks->code->regions.items[call->region].end)
		TD_TRY(td_blocks_get(blocks, call->region, address, call->bits, ret));
	if (blocks->items[*ret].function != call->function)
		*ret = TD_NO_BLOCK;
	shortcuts->resumes.items[from] = *ret;
	return NULL;
}

// Whether a frame, or one of the first `count` open calls, is of this account.
static bool is_open(const struct td_profile *profile, const struct td_open_calls *open,
		    size_t count, uint32_t account)
{
	bool found = profile->accounts.items[account].open_frames;
	while (!found && count)
		found = open->items[--count].shortcut->account == account;
	return found;
}

struct td_error *td_shortcuts_learn(struct td_shortcuts *shortcuts,
				    const struct td_open_calls *open,
				    const struct td_transfer *transfer, bool *ret_is_new)
{
	*ret_is_new = false;
	enum td_exit exit = td_transfer_exit(transfer);
	bool is_call = td_exit_is_call(exit);
	const struct td_block *to = &shortcuts->blocks->items[transfer->to];
	if ((!is_call && (td_exit_moves_stack(exit) || !open->count)) || !to->is_entry || to->role)
		return NULL;
	size_t below = open->count - !is_call;
	uint32_t caller = is_call ? open->context : open->items[below].caller;
	if (!has_room(shortcuts) || must_count_open_calls(shortcuts, caller))
		return NULL;
	struct td_shortcut *slot =
		find(shortcuts->slots, shortcuts->slot_bits, blocks_of(transfer), caller);
	if (slot->blocks)
		return NULL;
	struct td_profile *profile = shortcuts->profile;
	uint32_t context = 0, resume = TD_NO_BLOCK;
	TD_TRY(td_profile_context(profile, open->thread, caller, to->function, &context));
	if (is_call)
		TD_TRY(find_resume(shortcuts, transfer->from, &resume));
	uint32_t account = profile->contexts.items[context].account;
	td_account_enter_era(&profile->accounts.items[account], open->era_start);
	fill(shortcuts, slot,
	     (struct td_shortcut){ .blocks = blocks_of(transfer),
				   .caller = caller,
				   .context = context & INT32_MAX,
				   .is_outermost = !shortcuts->counts_open_calls &&
						   !is_open(profile, open, below, account),
				   .account = account,
				   .resume = resume });
	*ret_is_new = true;
	return NULL;
}

void td_shortcuts_learn_nest(struct td_shortcuts *shortcuts, const struct td_open_calls *open,
			     const struct td_transfer *nest)
{
	if (!shortcuts->counts_open_calls && has_room(shortcuts))
		fill(shortcuts,
		     find(shortcuts->slots, shortcuts->slot_bits, blocks_of(nest), open->context),
		     (struct td_shortcut){ blocks_of(nest), open->context });
}
