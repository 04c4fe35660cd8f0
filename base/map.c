#include "base/map.h"

#include <string.h>

#include "base/table.h"

static struct td_error *grow(struct td_map *map)
{
	struct td_map larger = { .capacity = TD_MAX(map->capacity * 2, 16), .count = map->count };
	TD_TRY_ALLOC(larger.slots, td_table_alloc(larger.capacity, sizeof(*larger.slots)));
	memset(larger.slots, 0xff, larger.capacity * sizeof(*larger.slots));
	for (size_t i = 0; i < map->capacity; i++) {
		if (map->slots[i].value != TD_NONE)
			*td_map_probe(&larger, map->slots[i].key) = map->slots[i];
	}
	free(map->slots);
	*map = larger;
	return NULL;
}

struct td_error *td_map_put(struct td_map *map, uint64_t key, uint32_t value)
{
	if (map->count >= map->capacity / 2)
		TD_TRY(grow(map));
	struct td_map_slot *slot = td_map_probe(map, key);
	map->count += slot->value == TD_NONE;
	*slot = (struct td_map_slot){ key, value };
	return NULL;
}

void td_map_free(struct td_map *map)
{
	free(map->slots);
	*map = (struct td_map){ 0 };
}

uint64_t td_map_hash(const void *data, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325; // FNV-1a
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
	return hash;
}
