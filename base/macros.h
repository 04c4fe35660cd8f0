// The few macros that every folder uses.
#pragma once

#include <stdlib.h>

#define TD_MUST_USE __attribute__((warn_unused_result))
#define TD_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define TD_CLEANUP(function) __attribute__((cleanup(function)))
#define TD_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TD_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TD_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// These evaluate an argument twice.
#define TD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TD_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Defines FUNCTIONp(), for TD_CLEANUP, from a destructor of `type *`.
#define TD_DEFINE_CLEANUP(type, function)              \
	static inline void function##p(type **pointer) \
	{                                              \
		if (*pointer)                          \
			function(*pointer);            \
	}

// Moves a pointer out of a variable, so that its cleanup does nothing.
#define TD_TAKE(pointer)                        \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})

static inline void td_freep(void *pointer)
{
	free(*(void **)pointer);
}

#define TD_AUTO_FREE TD_CLEANUP(td_freep)
