// Binary search.
#pragma once

#include <stddef.h>

// How many of the first `count` values of `index` meet `condition`, given that those which do
// come first. It declares `index`.
#define td_count_leading(index, count, condition)                 \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				low_ = (index) + 1;               \
			else                                      \
				high_ = (index);                  \
		}                                                 \
		low_;                                             \
	})
