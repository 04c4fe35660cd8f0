// Hashes that stand for names and places in a comparison.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/map.h"

static inline uint64_t td_key_mix(uint64_t key, uint64_t more)
{
	key = (key ^ key >> 31) * 0x9e3779b97f4a7c15 + more + 1;
	return (key ^ key >> 29) * 0xbf58476d1ce4e5b9;
}

// 0 for NULL.
static inline uint64_t td_key_of(const char *text)
{
	return text ? td_map_hash(text, strlen(text)) : 0;
}

static inline bool td_keys_have(const struct td_map *set, uint64_t key)
{
	return td_map_get(set, key) != TD_NONE;
}
