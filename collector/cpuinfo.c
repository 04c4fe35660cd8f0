#include "collector/cpuinfo.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

TD_DEFINE_CLEANUP(FILE, fclose)

static void take(const char *key, const char *value, struct td_cpu_info *cpu, bool *has_vendor)
{
	// A hypervisor may give the stepping as "unknown".
	uint64_t number = 0;
	td_parse_u64(value, 10, &number);
	if (strcmp(key, "vendor_id") == 0) {
		cpu->is_intel = strcmp(value, "GenuineIntel") == 0;
		*has_vendor = true;
	} else if (strcmp(key, "cpu family") == 0) {
		cpu->family = (uint16_t)number;
	} else if (strcmp(key, "model") == 0) {
		cpu->model = (uint8_t)number;
	} else if (strcmp(key, "stepping") == 0) {
		cpu->stepping = (uint8_t)number;
	}
}

struct td_error *td_cpu_info_read(const char *cpuinfo_path, struct td_cpu_info *ret)
{
	TD_CLEANUP(fclosep) FILE *file = fopen(cpuinfo_path, "re");
	if (!file)
		return td_error_os("cannot read %s", cpuinfo_path);
	struct td_cpu_info cpu = { 0 };
	bool has_vendor = false;
	TD_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	// An empty line ends a processor.
	for (char *colon; getline(&line, &capacity, file) > 0 && (colon = strchr(line, ':'));) {
		*colon = '\0';
		TD_AUTO_FREE char *key = td_trimmed(line);
		TD_AUTO_FREE char *value = td_trimmed(colon + 1);
		if (!key || !value)
			return td_error_no_memory();
		take(key, value, &cpu, &has_vendor);
	}
	if (!has_vendor)
		return td_error_new(TD_INTERNAL, "%s describes no x86 processor", cpuinfo_path);
	*ret = cpu;
	return NULL;
}
