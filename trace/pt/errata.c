#include "trace/pt/errata.h"

#define CORE (TD_SKD022 | TD_SKL014)
#define SERVER (CORE | TD_SKZ84)
#define HYBRID (CORE | TD_APL11)

static const struct generation {
	uint16_t family;
	uint8_t models[16]; // up to a 0
	unsigned errata;
} generations[] = {
	// Broadwell
	{ 6, { 0x3d, 0x47, 0x4f, 0x56 }, TD_BDM64 },
	// Skylake, Kaby Lake, Comet Lake
	{ 6, { 0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6 }, CORE | TD_SKD007 | TD_SKD010 },
	// Cannon Lake, Ice Lake, Tiger Lake, Rocket Lake
	{ 6, { 0x66, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xa8 }, CORE },
	// Alder Lake to Panther Lake
	{ 6, { 0x97, 0x9a, 0xaa, 0xac, 0xb5, 0xb7, 0xba, 0xbd, 0xbf, 0xc5, 0xc6, 0xcc }, HYBRID },
	// Xeons from Skylake to Granite Rapids, and Diamond Rapids
	{ 6, { 0x55, 0x6a, 0x6c, 0x8f, 0xad, 0xae, 0xcf }, SERVER },
	{ 19, { 0x01 }, SERVER },
	// Goldmont, and the Atoms since
	{ 6, { 0x5c, 0x5f }, TD_APL11 | TD_APL12 },
	{ 6, { 0x7a, 0x86, 0x96, 0x9c, 0xaf, 0xb6, 0xbe, 0xdd }, TD_APL11 },
};

static const struct generation *find(const struct td_cpu_info *cpu)
{
	for (size_t i = 0; i < TD_COUNT(generations); i++) {
		const struct generation *generation = &generations[i];
		for (const uint8_t *model = generation->models; *model; model++) {
			if (generation->family == cpu->family && *model == cpu->model)
				return generation;
		}
	}
	return NULL;
}

unsigned td_errata_of(const struct td_cpu_info *cpu)
{
	if (!cpu->is_intel)
		return 0;
	const struct generation *generation = find(cpu);
	return generation ? generation->errata : HYBRID | TD_SKZ84;
}

bool td_errata_are_known(const struct td_cpu_info *cpu)
{
	return cpu->is_intel && find(cpu);
}
