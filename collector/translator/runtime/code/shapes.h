// Ordinary instructions that have been decoded, by their shape: the bytes before the displacement
// and the immediate. Those settle all else in the legacy encoding, and a program has few shapes, so
// most of its instructions need no decoder. Both functions need the lock.
#pragma once

#include "collector/translator/runtime/code/decode.h"

// Leaves `address`, `bytes` and `target` to the caller.
bool td_shapes_find(const uint8_t *bytes, size_t size, struct td_guest_instruction *ret);
// It keeps only those that it can.
void td_shapes_add(const struct td_guest_instruction *instruction);
