// Frames and stacks, as replies give them.
#pragma once

#include "base/json.h"
#include "trace/replay/stack/backtrace.h"

// Into an object that has been begun.
void td_backtrace_write_members(const struct td_backtrace_frame *frame, struct td_json *json);
void td_backtrace_write_frame(const struct td_backtrace_frame *frame, struct td_json *json,
			      const char *key);
// Writes an array of the frames that were wanted.
void td_backtrace_write(const struct td_backtrace *backtrace, struct td_json *json,
			const char *key);
// Writes an object, as /stack does.
void td_backtrace_write_stack(const struct td_backtrace *backtrace, struct td_json *json,
			      const char *key);
