// Errors. What can fail returns one; NULL means success. The receiver passes it on or frees it.
#pragma once

#include <stddef.h>

#include "base/macros.h"

// Each code maps to one HTTP status.
enum td_code {
	TD_BAD_ARGUMENT, // a parameter or option is wrong
	TD_UNAUTHORIZED,
	TD_FORBIDDEN,
	TD_NOT_FOUND,
	TD_CONFLICT, // right request, wrong moment
	TD_TOO_LARGE,
	TD_UNRECOGNISED, // content in no format that we read
	TD_INVALID,	 // content in a known format, but wrong, damaged or cut short
	TD_NEEDS_CHOICE, // the user must say which of an upload's recordings is meant
	TD_UNAVAILABLE,	 // may work if tried again
	TD_NO_SPACE,
	TD_NO_MEMORY,
	TD_NO_PROGRAM, // a user's command is not found
	TD_CANNOT_RUN, // or it is, but cannot be started
	TD_INTERNAL,   // the system failed us, or we have a bug
};

// One wrong member of a JSON document.
struct td_fault {
	char *pointer; // RFC 6901
	char *detail;
};

struct td_error {
	enum td_code code;
	char *message; // shown to the user: name the cause and the remedy
	struct td_fault *faults;
	size_t fault_count;
};

#define TD_RETURNS_ERROR __attribute__((warn_unused_result, returns_nonnull))

// Falls back to td_error_no_memory(). The format may use %m.
TD_RETURNS_ERROR TD_PRINTF(2) struct td_error *td_error_new(enum td_code code, const char *format,
							    ...);

// Appends errno's text, and takes the code from errno: a full disk is TD_NO_SPACE.
TD_RETURNS_ERROR TD_PRINTF(1) struct td_error *td_error_os(const char *format, ...);

// Allocates nothing.
TD_RETURNS_ERROR struct td_error *td_error_no_memory(void);

// Puts "CONTEXT: " before the message, and returns `err`. Passes NULL through.
TD_MUST_USE TD_PRINTF(2) struct td_error *td_error_wrap(struct td_error *err, const char *format,
							...);

// Clang's analyzer does not know that these return an error, and would go on as after a success.
#ifdef __clang_analyzer__
#define td_error_new(...) (td_error_new(__VA_ARGS__) ?: (abort(), NULL))
#define td_error_os(...) (td_error_os(__VA_ARGS__) ?: (abort(), NULL))
#define td_error_no_memory() (td_error_no_memory() ?: (abort(), NULL))
#define td_error_wrap(err, ...) ((err) ? td_error_new(TD_INTERNAL, __VA_ARGS__) : NULL)
#endif

// Copies both strings. Without memory, the fault is left out.
void td_error_add_fault(struct td_error *err, const char *pointer, const char *detail);

// Accepts NULL.
void td_error_free(struct td_error *err);
TD_DEFINE_CLEANUP(struct td_error, td_error_free)

// Returns from the calling function if `call` fails.
#define TD_TRY(call)                               \
	do {                                       \
		struct td_error *failed_ = (call); \
		if (TD_UNLIKELY(failed_))          \
			return failed_;            \
	} while (0)

// Assigns an allocation to `target`, and returns from the calling function if it is NULL.
#define TD_TRY_ALLOC(target, allocation)             \
	do {                                         \
		(target) = (allocation);             \
		if (TD_UNLIKELY(!(target)))          \
			return td_error_no_memory(); \
	} while (0)
