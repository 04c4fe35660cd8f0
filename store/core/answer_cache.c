#include "store/core/answer_cache.h"

#include "base/lock.h"

#define MAX_TOTAL_BYTES ((size_t)32 << 20)

static void drop_oldest(struct td_answer_cache *cache)
{
	struct td_cached_answer *oldest = &cache->entries[--cache->count];
	cache->total_bytes -= oldest->size;
	free(oldest->data);
}

void td_answer_cache_deinit(struct td_answer_cache *cache)
{
	while (cache->count)
		drop_oldest(cache);
}

static void move_to_front(struct td_answer_cache *cache, size_t place)
{
	struct td_cached_answer entry = cache->entries[place];
	memmove(cache->entries + 1, cache->entries, place * sizeof(entry));
	cache->entries[0] = entry;
}

static bool bring_to_front(struct td_answer_cache *cache, const struct td_digest *tag)
{
	for (size_t place = 0; place < cache->count; place++) {
		if (strcmp(cache->entries[place].tag.hex, tag->hex) == 0) {
			move_to_front(cache, place);
			return true;
		}
	}
	return false;
}

bool td_answer_cache_get(struct td_answer_cache *cache, const struct td_digest *tag,
			 struct td_writer *out)
{
	TD_LOCK(&cache->mutex);
	if (!bring_to_front(cache, tag))
		return false;
	td_write(out, cache->entries[0].data, cache->entries[0].size);
	return true;
}

void td_answer_cache_put(struct td_answer_cache *cache, const struct td_digest *tag,
			 struct td_bytes answer)
{
	TD_LOCK(&cache->mutex);
	if (!answer.size || answer.size > MAX_TOTAL_BYTES || bring_to_front(cache, tag))
		return;
	char *copy = malloc(answer.size);
	if (!copy)
		return;
	memcpy(copy, answer.data, answer.size);
	while (cache->count == TD_MAX_CACHED_ANSWERS ||
	       cache->total_bytes + answer.size > MAX_TOTAL_BYTES)
		drop_oldest(cache);
	cache->entries[cache->count] = (struct td_cached_answer){ *tag, copy, answer.size };
	cache->total_bytes += answer.size;
	move_to_front(cache, cache->count++);
}
