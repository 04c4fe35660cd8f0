// One block after another, where the first ends in a call, a return or a far branch, or the two lie
// in different functions. No other pair can change the stack.
#pragma once

#include "trace/pt/blocks.h"

struct td_transfer {
	uint32_t when; // the instructions before `to`, times 256, plus the exit of `from`
	uint32_t from, to;
};

static inline uint32_t td_transfer_offset(const struct td_transfer *transfer)
{
	return transfer->when >> 8;
}

static inline enum td_exit td_transfer_exit(const struct td_transfer *transfer)
{
	return (enum td_exit)(transfer->when & 0xff);
}

static inline bool td_exit_moves_stack(enum td_exit exit)
{
	return td_exit_is_call(exit) || exit == TD_EXIT_RETURN || exit >= TD_EXIT_FAR_CALL;
}
