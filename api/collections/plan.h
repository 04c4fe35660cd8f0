// What a client asks to have recorded.
#pragma once

#include "base/json_get.h"
#include "collector/project/project.h"
#include "store/model/record.h"

// All zeroes is an empty one. It may be moved.
struct td_collect_plan {
	struct td_collect_config config;
	struct td_project_options project;
	uint64_t timeout_ms; // 0 for none
	const char *name;    // of the traces, or NULL
	TD_VEC(struct td_tag) tags;

	// What the members above point into.
	struct json_object *body;
	TD_VEC(char *) words;
	TD_VEC(struct td_thread_request) threads;
};

void td_collect_plan_deinit(struct td_collect_plan *plan);
