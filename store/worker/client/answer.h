// Bytes that a worker streams. One thread at a time may use an answer.
//
// The call that starts one reads ahead, so it reports any early error itself, before there is a
// byte to send.
#pragma once

#include "base/file.h"

struct td_answer;

// True for a short answer, which is here in full, and whose worker is free again. The bytes live as
// long as the answer. Ask before the first read.
bool td_answer_whole(const struct td_answer *answer, struct td_bytes *ret);
// Blocks for at least one byte, or gives 0 at the end. The worker waits while nobody reads.
TD_MUST_USE struct td_error *td_answer_read(struct td_answer *answer, void *data, size_t size,
					    size_t *ret_size);
// Kills the worker if it has not finished.
void td_answer_free(struct td_answer *answer);
TD_DEFINE_CLEANUP(struct td_answer, td_answer_free)
