// Processors put timing packets and padding between the branches. Without those, the same way
// through a program is the same bytes.
#pragma once

#include "trace/pt/scanner.h"

#define TD_SIFT_BYTES 4096
// Room for deferred TIPs, and for reading past the end.
#define TD_SIFTED_ROOM (TD_SIFT_BYTES + 1024)

// Whether td_sift() would pass over the packet.
bool td_sift_removes(const uint8_t *at, const uint8_t *end);

// Reads about `size` bytes, up to TD_SIFT_BYTES, and moves the scanner and its time past them. It
// stops before any packet but TNT, a TIP with an address, PAD, CYC and MTC. Copies the first two
// kinds, and returns their size. The scanner's last IP stays.
size_t td_sift(struct td_scanner *scanner, size_t size, uint8_t out[TD_SIFTED_ROOM]);
