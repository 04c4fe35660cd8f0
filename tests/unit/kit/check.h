// cmocka, with the headers that it needs and assertions about td_error.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "tests/sim/chance.h"

// Both take the error over.
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_fails(call, code, text) check_fails(call, code, text, __FILE__, __LINE__)

_Noreturn void fail_with(struct td_error *err, const char *file, int line);

// Inline, so that the static analyzer knows that a test does not go on after an error.
static inline void check_ok(struct td_error *err, const char *file, int line)
{
	if (err)
		fail_with(err, file, line);
}

// The error must have this code, and `text` in its message.
void check_fails(struct td_error *err, enum td_code code, const char *text, const char *file,
		 int line);
