// gzip, xz, zstd and bzip2, behind one interface.
//
// libarchive's filters are not used: they let a wrong gzip checksum pass, and bound no memory.
#pragma once

#include <stdbool.h>

#include "base/file.h"

// One call's input and output. A codec moves both past what it has used.
struct td_codec_step {
	struct td_bytes in; // empty at the end of the input
	uint8_t *out;
	size_t room;
	bool is_complete; // a whole stream has been checked and written; another may follow
};

struct td_codec {
	const char *what;   // for messages
	const char *suffix; // of a file name
	bool (*recognise)(struct td_bytes head);
	// Prepares a state for a stream, anew if *state is not NULL. The caller frees it, even
	// after a failure.
	struct td_error *(*start)(void **state);
	struct td_error *(*run)(void *state, struct td_codec_step *step);
	void (*free)(void *state);
};

// Enough for td_codec_recognise().
#define TD_CODEC_HEAD_BYTES 10

// NULL if the bytes start no compressed stream.
const struct td_codec *td_codec_recognise(struct td_bytes head);
