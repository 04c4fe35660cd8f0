// A binary heap in a TD_VEC. `precedes(a, b)` takes two items, and items[0] precedes all others.
#pragma once

#include "base/vec.h"

// Restores the order after items[0] has changed.
#define td_heap_sink(heap, precedes)                                                        \
	do {                                                                                \
		size_t at_ = 0;                                                             \
		__auto_type items_ = (heap)->items;                                         \
		__auto_type item_ = items_[at_];                                            \
		for (size_t child_; (child_ = 2 * at_ + 1) < (heap)->count; at_ = child_) { \
			child_ += child_ + 1 < (heap)->count &&                             \
				  precedes(items_[child_ + 1], items_[child_]);             \
			if (!precedes(items_[child_], item_))                               \
				break;                                                      \
			items_[at_] = items_[child_];                                       \
		}                                                                           \
		items_[at_] = item_;                                                        \
	} while (0)

// The caller has reserved room.
#define td_heap_push(heap, item, precedes)                                                 \
	do {                                                                               \
		size_t at_ = (heap)->count++;                                              \
		__auto_type items_ = (heap)->items;                                        \
		__auto_type item_ = (item);                                                \
		for (; at_ && precedes(item_, items_[(at_ - 1) / 2]); at_ = (at_ - 1) / 2) \
			items_[at_] = items_[(at_ - 1) / 2];                               \
		items_[at_] = item_;                                                       \
	} while (0)

// Removes items[0].
#define td_heap_pop(heap, precedes)                                \
	do {                                                       \
		(heap)->items[0] = (heap)->items[--(heap)->count]; \
		td_heap_sink(heap, precedes);                      \
	} while (0)
