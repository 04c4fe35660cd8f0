#include "collector/translator/runtime/code/cache.h"

#include <sys/mman.h>

#include "collector/translator/runtime/code/emit.h"

#define BUCKET_BITS 6
#define BUCKETS (1 << 17)
// More than a fragment, with the stubs that lead to it, takes of any arena.
#define MARGIN_BYTES (64 << 10)

struct td_cache td_cache;
_Atomic uint32_t td_entries[1 << 16];
static struct td_fragment *_Atomic buckets[BUCKETS];

static void rewind_arenas(void)
{
	td_cache.hot.at = td_pointer(TD_HOT_START);
	td_cache.cold.at = td_pointer(TD_COLD_START);
	td_cache.data.at = td_pointer(TD_DATA_START);
	td_cache.fragments = td_pointer(TD_FRAGMENTS_START);
	td_cache.fragment_count = 0;
}

static bool reserve(uint64_t start, uint64_t end, int protection)
{
	return td_sys(SYS_mmap, start, end - start, PROT_READ | PROT_WRITE | protection,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1) == (long)start;
}

bool td_cache_init(void)
{
	rewind_arenas();
	return reserve(TD_HOT_START, TD_FRAGMENTS_START, PROT_EXEC) &&
	       reserve(TD_FRAGMENTS_START, TD_CACHE_END, 0);
}

bool td_cache_enter(struct td_guest_thread *thread)
{
	thread->is_in_cache = true;
	return !td_cache.is_emptying && thread->generation == td_cache.generation;
}

static struct td_fragment *_Atomic *bucket_of(uint64_t address)
{
	return &buckets[(address >> BUCKET_BITS) % BUCKETS];
}

struct td_fragment *td_cache_find(uint64_t address)
{
	struct td_fragment *fragment = *bucket_of(address);
	while (fragment && fragment->start != address)
		fragment = fragment->next;
	return fragment;
}

const struct td_fragment *td_cache_fragment_at(uint64_t code)
{
	size_t low = 0, high = td_cache.fragment_count;
	if (code < TD_HOT_START || code >= TD_COLD_START)
		return NULL;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (td_cache.fragments[middle].code <= code)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &td_cache.fragments[low - 1] : NULL;
}

const struct td_point *td_fragment_point_at(const struct td_fragment *fragment, uint64_t code)
{
	for (size_t i = 0; fragment && i < fragment->point_count; i++)
		if (fragment->code + fragment->points[i].code_offset == code)
			return &fragment->points[i];
	return NULL;
}

static bool is_full(void)
{
	return (uintptr_t)td_cache.hot.at > TD_COLD_START - MARGIN_BYTES ||
	       (uintptr_t)td_cache.cold.at > TD_FRAGMENTS_START - MARGIN_BYTES ||
	       (uintptr_t)&td_cache.fragments[td_cache.fragment_count] >
		       TD_DATA_START - MARGIN_BYTES ||
	       (uintptr_t)td_cache.data.at > TD_CACHE_END - MARGIN_BYTES;
}

static void empty(void)
{
	td_cache.is_emptying = true;
	for (const struct td_guest_thread *thread = td_threads; thread; thread = thread->next)
		while (thread->is_in_cache && !thread->is_free)
			td_sys(SYS_sched_yield);
	td_sys(SYS_madvise, TD_HOT_START, TD_CACHE_END - TD_HOT_START, MADV_DONTNEED);
	td_fill_bytes((void *)buckets, 0, sizeof(buckets));
	td_fill_bytes((void *)td_entries, 0, sizeof(td_entries));
	rewind_arenas();
	td_cache.generation++;
	td_cache.is_emptying = false;
}

bool td_cache_prepare(struct td_guest_thread *thread)
{
	if (is_full())
		empty();
	if (thread->generation == td_cache.generation)
		return true;
	thread->generation = td_cache.generation;
	td_thread_forget_returns(thread);
	return false;
}

void *td_cache_allocate(size_t size)
{
	uint64_t *words = (uint64_t *)td_cache.data.at;
	size_t count = td_round_up(size, 8) / 8;
	td_cache.data.at = (uint8_t *)(words + count);
	// For so few, this is quicker than a string instruction.
	while (count)
		words[--count] = 0;
	return words;
}

void td_cache_add(const struct td_fragment *fragment)
{
	struct td_fragment *added = &td_cache.fragments[td_cache.fragment_count];
	*added = *fragment;
	td_cache.has_changeable_code |= fragment->bytes != NULL;
	added->next = *bucket_of(added->start);
	td_cache.fragment_count++;
	*bucket_of(added->start) = added;
}

void td_link_patch(struct td_link *link, uint32_t code)
{
	link->is_linked = true;
	td_patch_site(link->site, code, link->kind == TD_LINK_DIRECT);
}

void td_link_attach(struct td_link *link, struct td_fragment *fragment)
{
	td_link_patch(link, fragment->code);
	link->next = fragment->incoming;
	fragment->incoming = link;
}

static bool has_changed(const struct td_fragment *fragment)
{
	uint8_t now[TD_MAX_FRAGMENT_BYTES];
	return !td_peek(now, fragment->start, fragment->length) ||
	       memcmp(now, fragment->bytes, fragment->length) != 0;
}

static void drop_from(struct td_fragment *_Atomic *chain, uint64_t start, uint64_t end,
		      enum td_drop which)
{
	for (struct td_fragment *fragment; (fragment = *chain);) {
		if (fragment->start >= end || fragment->start + fragment->length <= start ||
		    (which != TD_DROP_ALL && !fragment->bytes) ||
		    (which == TD_DROP_CHANGED && !has_changed(fragment))) {
			chain = &fragment->next;
			continue;
		}
		*chain = fragment->next;
		for (struct td_link *link = fragment->incoming; link; link = link->next) {
			td_link_patch(link, link->trampoline);
			link->is_linked = false;
		}
	}
}

void td_cache_drop(uint64_t start, uint64_t end, enum td_drop which)
{
	uint64_t first = (start - TD_MIN(start, TD_MAX_FRAGMENT_BYTES)) >> BUCKET_BITS;
	uint64_t count = TD_MIN(((end - 1) >> BUCKET_BITS) - first + 1, BUCKETS);
	for (uint64_t i = 0; i < count; i++)
		drop_from(&buckets[(first + i) % BUCKETS], start, end, which);
}
