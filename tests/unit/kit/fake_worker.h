// A worker that misbehaves on request. It speaks the real protocol.
//
// A query's name is a word, and then perhaps a space and an argument:
//
//     pid, slot      replies with its process id, or the slot that its trace was given
//     bytes N        replies with fake_byte(0) to fake_byte(N - 1)
//     fail N         the same, but then fails with TD_BAD_ARGUMENT
//     crash N        the same, but then dies of SIGABRT
//     blob DIGEST    replies with that blob
//     getenv NAME    replies with the variable, if it is set
//     packet TYPE    sends an empty message of that type
//     hang, eat      never replies, or allocates without end
//
// An upload's first byte decides: 'r' is refused, 'c' crashes and 'h' hangs. Otherwise the body is
// stored as FAKE_DIGEST, unless it is 'm', and that is reported as the stream of two threads.
#pragma once

#include <stdint.h>

#define FAKE_DIGEST "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static inline uint8_t fake_byte(uint64_t offset)
{
	return (uint8_t)(offset % 251);
}

// What the test program runs when its argument is "worker".
int fake_worker_main(void);
