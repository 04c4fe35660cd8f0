// Growable arrays. All zeroes is an empty one. Growing may move the items.
#pragma once

#include "base/error.h"

#define TD_VEC(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

TD_MUST_USE struct td_error *td_vec_grow(void *items, size_t *capacity, size_t item_size,
					 size_t wanted);

// Makes room for `extra` more items. Evaluates to an error or NULL.
#define td_vec_reserve(vec, extra)                                                   \
	(TD_LIKELY((vec)->capacity - (vec)->count >= (extra)) ?                      \
		 NULL :                                                              \
		 td_vec_grow(&(vec)->items, &(vec)->capacity, td_vec_item_size(vec), \
			     (vec)->count + (extra)))

// NOLINTNEXTLINE(bugprone-sizeof-expression): items may be pointers
#define td_vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

// Appends an item. Evaluates to an error or NULL.
#define td_vec_push(vec, ...)                                       \
	({                                                          \
		struct td_error *full_ = td_vec_reserve(vec, 1);    \
		if (!full_)                                         \
			(vec)->items[(vec)->count] = (__VA_ARGS__); \
		(vec)->count += !full_;                             \
		full_;                                              \
	})

// Sets the count; new items are zeroed. Evaluates to an error or NULL.
#define td_vec_resize(vec, size)                                                                   \
	td_vec_resize_items(&(vec)->items, &(vec)->count, &(vec)->capacity, td_vec_item_size(vec), \
			    size)
TD_MUST_USE struct td_error *td_vec_resize_items(void *items, size_t *count, size_t *capacity,
						 size_t item_size, size_t wanted);

#define td_vec_last(vec) (&(vec)->items[(vec)->count - 1])

// Declares `item`, a pointer to each item in turn.
#define td_vec_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define td_vec_sort(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, td_vec_item_size(vec), compare) : (void)0)

// Frees the array, but not what its items point to, and leaves it empty. Fits TD_CLEANUP.
void td_vec_free(void *vec);

#define TD_AUTO_VEC TD_CLEANUP(td_vec_free)
