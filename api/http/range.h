// The Range header of RFC 9110, for one range of bytes.
#pragma once

#include <stdint.h>

enum td_range_kind {
	TD_RANGE_WHOLE, // no header, or one that a server may ignore: malformed, or several ranges
	TD_RANGE_PART,
	TD_RANGE_UNSATISFIABLE,
};

struct td_range {
	enum td_range_kind kind;
	uint64_t offset, length;
};

// What to send of `size` bytes. `header` may be NULL.
struct td_range td_range_parse(const char *header, uint64_t size);
