#include "trace/index/profile.h"

#include <assert.h>

#include "trace/index/arrays.h"

// Past these, a function's counts stay exact, but the path to it is lost.
#define MAX_CONTEXTS (1 << 20)
#define MAX_CONTEXT_DEPTH 512
#define FIRST_SLOTS 256U

void td_profile_deinit(struct td_profile *profile)
{
	td_vec_free(&profile->accounts);
	td_vec_free(&profile->contexts);
	td_map_free(&profile->account_by_key);
	td_vec_free(&profile->slots);
}

static bool is_context(uint32_t parent)
{
	return parent < td_profile_root(0);
}

// Stands for the unknown callers of a thread's lost contexts.
static uint32_t lost_root(uint32_t thread)
{
	return td_profile_root(thread) | 1U << 30;
}

bool td_profile_is_lost(const struct td_profile *profile, uint32_t context)
{
	return profile->contexts.items[context].depth >= MAX_CONTEXT_DEPTH;
}

static struct td_error *find_account(struct td_profile *profile, uint32_t thread, uint32_t function,
				     uint32_t *ret)
{
	uint64_t key = (uint64_t)thread << 32 | function;
	*ret = td_map_get(&profile->account_by_key, key);
	if (*ret != TD_NONE)
		return NULL;
	*ret = (uint32_t)profile->accounts.count;
	TD_TRY(td_map_put(&profile->account_by_key, key, *ret));
	return td_vec_push(&profile->accounts, (struct td_account){ thread, function });
}

// The slot of a context, or a free one for it.
static uint32_t *find_slot(const struct td_profile *profile, uint32_t parent, uint32_t function)
{
	// Most new contexts have a recent parent, so the first probes lie near the latest ones.
	uint32_t hash = (function + (parent >> 24)) * 0x9e3779b9U;
	for (uint32_t at = parent * 2 + (hash >> 29), step = 1;; at += step, step = hash >> 8 | 1) {
		uint32_t *slot = &profile->slots.items[at & (profile->slots.count - 1)];
		if (!*slot)
			return slot;
		const struct td_context *context = &profile->contexts.items[*slot - 1];
		if (context->parent == parent && context->function == function)
			return slot;
	}
}

static void list_context(struct td_profile *profile, uint32_t number)
{
	const struct td_context *context = &profile->contexts.items[number];
	*find_slot(profile, context->parent, context->function) = number + 1;
}

// A context that add_root() has moved takes two slots, so at most two thirds are ever used.
static struct td_error *make_room(struct td_profile *profile)
{
	size_t count = profile->slots.count;
	if (profile->contexts.count * 3 < count)
		return NULL;
	profile->slots.count = 0;
	TD_TRY(td_vec_resize(&profile->slots, TD_MAX(count * 2, FIRST_SLOTS)));
	for (uint32_t i = 0; i < profile->contexts.count; i++)
		list_context(profile, i);
	return NULL;
}

struct td_error *td_profile_context(struct td_profile *profile, uint32_t thread, uint32_t parent,
				    uint32_t function, uint32_t *ret)
{
	struct td_context context = { .function = function, .parent = parent };
	if (is_context(parent)) {
		*ret = parent;
		if (profile->contexts.items[parent].function == function)
			return NULL;
		context.depth = profile->contexts.items[parent].depth + 1;
	}
	TD_TRY(make_room(profile));
	uint32_t *slot = find_slot(profile, parent, function);
	if (!*slot &&
	    (context.depth >= MAX_CONTEXT_DEPTH || profile->contexts.count >= MAX_CONTEXTS)) {
		context.parent = lost_root(thread);
		context.depth = MAX_CONTEXT_DEPTH;
		slot = find_slot(profile, context.parent, function);
	}
	if (!*slot) {
		TD_TRY(find_account(profile, thread, function, &context.account));
		TD_TRY(td_vec_push(&profile->contexts, context));
		*slot = (uint32_t)profile->contexts.count;
	}
	*ret = *slot - 1;
	return NULL;
}

// Puts a new root context of `function` above the old one, `callee`. That keeps the paths of a ring
// that wrapped in one tree. Later eras share their roots, and so cannot be moved.
static struct td_error *add_root(struct td_profile *profile, uint32_t callee, uint32_t function,
				 uint32_t *ret)
{
	struct td_context old = profile->contexts.items[callee];
	struct td_account account = profile->accounts.items[old.account];
	uint32_t root = td_profile_root(account.thread);
	TD_TRY(td_profile_context(profile, account.thread, root, function, ret));
	bool is_new = *ret == profile->contexts.count - 1 && !profile->contexts.items[*ret].self;
	if (account.era_start || !is_new || old.parent != root ||
	    old.depth >= MAX_CONTEXT_DEPTH / 2)
		return NULL;
	profile->contexts.items[callee].parent = *ret;
	// This makes the new root's tree count as deeper, which bounds the depth of the whole.
	profile->contexts.items[*ret].depth = old.depth + 1;
	list_context(profile, callee);
	// A later call of the old one from the root has a context of its own.
	return td_profile_context(profile, account.thread, root, account.function,
				  &(uint32_t){ 0 });
}

struct td_error *td_profile_reveal(struct td_profile *profile, uint32_t callee, uint32_t function,
				   uint64_t era_start, uint32_t *ret)
{
	TD_TRY(add_root(profile, callee, function, ret));
	// What the function ran earlier in this era lies within the new frame.
	struct td_account *account =
		&profile->accounts.items[profile->contexts.items[*ret].account];
	if (account->era_start == era_start)
		account->total = account->total_before_era;
	td_profile_open(profile, *ret, era_start, era_start, false);
	return NULL;
}

struct td_error *td_profile_write(const struct td_profile *profile, const struct td_blocks *blocks,
				  struct td_index_db *db)
{
	TD_AUTO_VEC TD_VEC(struct td_profile_row) rows = { 0 };
	td_vec_each (account, &profile->accounts) {
		const struct td_function *function = &blocks->functions[account->function];
		TD_TRY(td_vec_push(
			&rows, (struct td_profile_row){ .thread = account->thread,
							.module = function->module,
							.entry = function->entry,
							.calls = account->calls,
							.self_instructions = 0,
							.total_instructions = account->total }));
	}
	TD_AUTO_VEC TD_VEC(struct td_context_row) contexts = { 0 };
	td_vec_each (context, &profile->contexts) {
		assert(context->account < rows.count);
		struct td_profile_row *row = &rows.items[context->account];
		row->self_instructions += context->self;
		uint32_t parent = is_context(context->parent)		    ? context->parent :
				  context->parent == lost_root(row->thread) ? TD_LOST_CONTEXT :
									      TD_NONE;
		TD_TRY(td_vec_push(&contexts, (struct td_context_row){ parent, context->account,
								       context->self }));
	}
	td_index_write_array(db, "profile", rows.items, rows.count * sizeof(*rows.items));
	td_index_write_array(db, "contexts", contexts.items,
			     contexts.count * sizeof(*contexts.items));
	return td_index_check(db);
}
