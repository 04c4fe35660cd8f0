// A hash table from 64-bit keys to 32-bit values. All zeroes is an empty one. Not thread-safe.
#pragma once

#include <stdint.h>

#include "base/error.h"

// What a look-up returns for an absent key. It cannot be stored.
#define TD_NONE UINT32_MAX

struct td_map_slot {
	uint64_t key;
	uint32_t value; // TD_NONE in a free slot
};

struct td_map {
	struct td_map_slot *slots;
	size_t capacity; // a power of two, or 0
	size_t count;
};

static inline struct td_map_slot *td_map_probe(const struct td_map *map, uint64_t key)
{
	uint64_t hash = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
	for (size_t i = hash >> 32;; i++) {
		struct td_map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (slot->key == key || slot->value == TD_NONE)
			return slot;
	}
}

static inline uint32_t td_map_get(const struct td_map *map, uint64_t key)
{
	return map->capacity ? td_map_probe(map, key)->value : TD_NONE;
}

// Adds the key, or replaces its value.
TD_MUST_USE struct td_error *td_map_put(struct td_map *map, uint64_t key, uint32_t value);
void td_map_free(struct td_map *map);

// A key for some bytes. Not collision-resistant: compare the bytes after a hit.
uint64_t td_map_hash(const void *data, size_t size);
