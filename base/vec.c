#include "base/vec.h"

#include <string.h>

struct td_error *td_vec_grow(void *items, size_t *capacity, size_t item_size, size_t wanted)
{
	size_t doubled = TD_MAX(*capacity * 2, 8);
	wanted = TD_MAX(wanted, doubled);
	void *array;
	memcpy(&array, items, sizeof(array));
	TD_TRY_ALLOC(array, reallocarray(array, wanted, item_size));
	memcpy(items, &array, sizeof(array));
	*capacity = wanted;
	return NULL;
}

struct td_error *td_vec_resize_items(void *items, size_t *count, size_t *capacity, size_t item_size,
				     size_t wanted)
{
	if (wanted > *capacity)
		TD_TRY(td_vec_grow(items, capacity, item_size, wanted));
	char *array;
	memcpy(&array, items, sizeof(array));
	if (wanted > *count)
		memset(array + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return NULL;
}

void td_vec_free(void *vec)
{
	TD_VEC(void) any;
	memcpy(&any, vec, sizeof(any));
	free(any.items);
	memset(vec, 0, sizeof(any));
}
