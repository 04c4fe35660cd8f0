// The scouts' hashes are polynomials, so that one step can add a whole stride or phrase. The
// modulus is a prime: with a power of two, a branch on a counter's parity would hash like its
// opposite.
#pragma once

#include <stdint.h>

#define TD_HASH_MODULUS ((UINT64_C(1) << 61) - 1)
#define TD_HASH_BASE UINT64_C(0x1e3779b97f4a7c15)

// Of numbers below 2^62. The result is below 2^62 too, and may exceed the modulus.
static inline uint64_t td_multiply_add(uint64_t a, uint64_t b, uint64_t more)
{
	unsigned __int128 product = (unsigned __int128)a * b;
	uint64_t sum = ((uint64_t)product & TD_HASH_MODULUS) + (uint64_t)(product >> 61) + more;
	return (sum & TD_HASH_MODULUS) + (sum >> 61);
}
