#include "base/names.h"

#include <string.h>

// Finds the key at which `text` is, or would be. Strings of one hash take the keys that follow it.
static uint32_t probe(const struct td_names *names, const char *text, uint64_t *ret_key)
{
	for (*ret_key = td_map_hash(text, strlen(text));; ++*ret_key) {
		uint32_t number = td_map_get(&names->by_hash, *ret_key);
		if (number == TD_NONE || strcmp(names->list.items[number], text) == 0)
			return number;
	}
}

uint32_t td_names_find(const struct td_names *names, const char *text)
{
	return probe(names, text, &(uint64_t){ 0 });
}

struct td_error *td_names_intern(struct td_names *names, const char *text, uint32_t *ret)
{
	uint64_t key = 0;
	uint32_t number = probe(names, text, &key);
	if (number == TD_NONE) {
		number = (uint32_t)names->list.count;
		TD_AUTO_FREE char *copy = NULL;
		TD_TRY_ALLOC(copy, strdup(text));
		TD_TRY(td_vec_reserve(&names->list, 1));
		TD_TRY(td_map_put(&names->by_hash, key, number));
		names->list.items[names->list.count++] = TD_TAKE(copy);
	}
	*ret = number;
	return NULL;
}

void td_names_deinit(struct td_names *names)
{
	td_vec_each (name, &names->list)
		free(*name);
	td_vec_free(&names->list);
	td_map_free(&names->by_hash);
}
