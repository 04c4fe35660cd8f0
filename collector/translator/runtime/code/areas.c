#include "collector/translator/runtime/code/areas.h"

// Twice the mappings that Linux allows by default.
#define MAX_AREAS (1 << 17)

// Each reaches to the next. The first starts at 0.
static struct area {
	uint64_t start;
	unsigned flags;
} areas[MAX_AREAS];
static size_t count = 1;

static size_t find(uint64_t address)
{
	size_t low = 0;
	for (size_t high = count; high - low > 1;) {
		size_t middle = (low + high) / 2;
		*(areas[middle].start <= address ? &low : &high) = middle;
	}
	return low;
}

unsigned td_area_at(uint64_t address, uint64_t *ret_end)
{
	size_t i = find(address);
	*ret_end = i + 1 < count ? areas[i + 1].start : UINT64_MAX;
	return areas[i].flags;
}

unsigned td_areas_within(uint64_t start, uint64_t end)
{
	unsigned flags = 0;
	for (size_t i = find(start); i < count && areas[i].start < end; i++)
		flags |= areas[i].flags;
	return flags;
}

// Returns the area that starts there. Without room, it is one that starts sooner.
static size_t split(uint64_t address)
{
	size_t before = find(address);
	if (areas[before].start == address || count == MAX_AREAS)
		return before;
	for (size_t i = count++; i > before; i--)
		areas[i] = areas[i - 1];
	areas[before + 1].start = address;
	return before + 1;
}

void td_areas_change(uint64_t start, uint64_t end, unsigned cleared, unsigned set)
{
	if (start >= end)
		return;
	size_t first = split(start), last = split(end);
	for (size_t i = first; i < last; i++)
		areas[i].flags = (areas[i].flags & ~cleared) | set;
	size_t kept = TD_MAX(first, 1);
	for (size_t i = kept; i < count; i++)
		if (areas[i].flags != areas[kept - 1].flags)
			areas[kept++] = areas[i];
	count = kept;
}
