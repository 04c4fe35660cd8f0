// Turns the loose packets of protocol.h into dense ones that stand for the same instructions: full
// TNTs, and addresses that are as short as they can be.
#pragma once

#include <stddef.h>

#include "collector/software/packet_writer.h"

// The output may need this much more room than the input takes.
#define TD_REPACK_SLACK_BYTES 16

#define TD_REPACK_MEMO_BITS 13

// What earlier input came to. It serves any packets, but one thread at a time. All zeroes is an
// empty one.
struct td_repack_memo {
	struct td_repacked_run {
		uint64_t key, bytes;
		uint32_t size, branches_left;
	} runs[1 << TD_REPACK_MEMO_BITS];
};

enum td_repack_stop {
	TD_REPACK_AT_END,
	TD_REPACK_AT_PSB, // a later one than at the start; all before it has been written
	TD_REPACK_AT_UNWRITTEN,
	TD_REPACK_AT_DAMAGE,
};

// For a plain buffer, and packets that begin with a PSB. Set its `data` before each use, and call
// td_flush_branches() at the end.
#define TD_REPACK_WRITER \
	((struct td_packet_writer){ .mask = UINT64_MAX, .branches = TD_NO_BRANCHES })

// Moves `*loose` towards `end`. The input may change meanwhile.
enum td_repack_stop td_repack(struct td_repack_memo *memo, struct td_packet_writer *dense,
			      const uint8_t **loose, const uint8_t *end);
