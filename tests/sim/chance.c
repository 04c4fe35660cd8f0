#include "tests/sim/chance.h"

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15; // SplitMix64
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % bound;
}
