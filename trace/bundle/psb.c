#include "trace/bundle/psb.h"

#include <stdbool.h>
#include <string.h>

#define PAGE_BYTES 4096

static bool is_psb_pair(const uint8_t *at)
{
	return at[0] == 0x02 && at[1] == 0x82;
}

uint64_t td_psb_find(struct td_bytes bytes, uint64_t from)
{
	// Whatever its alignment, a PSB covers one of these words whole.
	for (uint64_t at = from; at + 8 <= bytes.size; at += 8) {
		// This is the first to read the packets, and a processor prefetches only within a
		// page.
		__builtin_prefetch(bytes.data + at + PAGE_BYTES);
		uint64_t word;
		memcpy(&word, bytes.data + at, sizeof(word));
		if (TD_LIKELY(word != 0x8202820282028202 && word != 0x0282028202820282))
			continue;
		// A PSB repeats 02 82, and the word may start in the middle of a pair.
		uint64_t first = at + (bytes.data[at] != 0x02), last = first;
		while (first >= from + 2 && is_psb_pair(bytes.data + first - 2))
			first -= 2;
		while (last + 2 <= bytes.size && is_psb_pair(bytes.data + last))
			last += 2;
		// The packet before may end in the same bytes; the one after cannot begin so.
		if (last - first >= TD_PSB_BYTES)
			return last - TD_PSB_BYTES;
	}
	return bytes.size;
}
