// What a thread or a goroutine waits for, by the names of the functions that it is in.
#pragma once

#include "trace/replay/stack/backtrace.h"

enum td_wait_kind {
	TD_WAIT_SPIN, // for nothing: it goes round a loop of own code
	TD_WAIT_RUNNING,
	TD_WAIT_MUTEX,
	TD_WAIT_CONDITION,
	TD_WAIT_SEND,
	TD_WAIT_RECEIVE,
	TD_WAIT_SELECT,
	TD_WAIT_READ,
	TD_WAIT_WRITE,
	TD_WAIT_SLEEP,
	TD_WAIT_JOIN,
	TD_WAIT_OTHER,
};

// Such as "mutex".
const char *td_wait_kind_name(enum td_wait_kind kind);
// Such as "waits for a lock".
const char *td_wait_kind_phrase(enum td_wait_kind kind);

// Of one that is blocked in `count` frames of others' code, innermost first. Sets `ret_function`
// to the one that tells, if any does.
enum td_wait_kind td_wait_kind_of(const struct td_backtrace_frame *frames, size_t count,
				  const char **ret_function);
