// The ways to record, and which of them work on this host.
#pragma once

#include "trace/bundle/bundle.h"

#define TD_BACKEND_NAMES "auto, intel-pt, translator or emulator"

struct td_backend;

// "auto" gives NULL. False if there is none of that name.
bool td_backend_find(const char *name, const struct td_backend **ret);

struct td_backend_info {
	const char *name;
	bool available;
	char reason[256]; // if it is not: why, and the remedy
};

#define TD_BACKEND_COUNT 3

struct td_host {
	struct td_backend_info backends[TD_BACKEND_COUNT];
	struct td_cpu_info cpu_info;
};

void td_host_describe(struct td_host *ret);
