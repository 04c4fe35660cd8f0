// A copy of a segment in the packets that libipt 2.0 reads rightly. It has the same length, so
// offsets hold for both.
//
// Newer packets tell nothing of the path, and become PAD. But some have a FUP, which must stay
// because later addresses are compressed against it. Such a packet becomes an EXSTOP, which takes
// its FUP in the same way: a stand-in, whose event is to be ignored.
#pragma once

#include "trace/pt/scanner.h"

// An EXSTOP with a FUP.
struct td_exstop {
	size_t offset; // of the FUP
	uint64_t address;
	bool is_stand_in;
	bool changes_mode; // it stands for a MODE.Exec that libipt must be told of in another way
};

struct td_old_packets {
	uint8_t *bytes; // with TD_START_BYTES of room before them
	TD_VEC(struct td_exstop) stops;
	size_t stops_passed;
};

// Copies from the PSB that `scanner` stands at. Call td_old_packets_deinit() even after a failure.
TD_MUST_USE struct td_error *td_old_packets_init(struct td_old_packets *packets,
						 struct td_scanner scanner);
void td_old_packets_deinit(struct td_old_packets *packets);

// Whether the packet at `offset` takes the next FUP for its own, if tracing is on.
bool td_old_packets_claim_fup(const struct td_old_packets *packets, size_t offset);

// Says that libipt starts again at `offset`.
void td_old_packets_seek(struct td_old_packets *packets, size_t offset);

// Call it for each of libipt's EXSTOP events that has an address. NULL for a real one.
const struct td_exstop *td_old_packets_take_stand_in(struct td_old_packets *packets,
						     uint64_t address);
