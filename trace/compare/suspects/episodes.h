// Which parts of a failing run are looked at, and what stands for each of them in the baselines.
#pragma once

#include "trace/compare/suspects/partings.h"
#include "trace/replay/outcome/failures.h"

// One thread's part in one test or, where a run is not cut into tests, in the run.
struct td_episode {
	struct td_passage runs[TD_RUN_ROLES]; // empty where a baseline has no such part
	uint32_t test;			      // or TD_NONE
	bool has_failed;
};

// All zeroes is an empty one.
struct td_episodes {
	TD_VEC(struct td_episode) list;	     // those of one test are together
	struct td_tests tests[TD_RUN_ROLES]; // of the baselines
};

// Takes the first failing tests, and as many passing ones near them as can be read quickly.
TD_MUST_USE struct td_error *td_episodes_choose(struct td_episodes *episodes,
						const struct td_own_sites *sites,
						const struct td_tests *tests,
						const struct td_failures *failures);
void td_episodes_deinit(struct td_episodes *episodes);

// An episode as it ran. All zeroes is an empty one.
struct td_scene {
	struct td_tape tapes[TD_RUN_ROLES];
	bool is_aligned;	     // with the baseline
	struct td_partings partings; // from the baseline
	struct td_partings noise;    // of the baseline, from the second; only if it failed
};

// Replaces the contents. Of a long episode it keeps what leads up to the instruction at `climax`.
TD_MUST_USE struct td_error *td_scene_play(struct td_scene *scene, struct td_own_sites *sites,
					   const struct td_episode *episode, uint64_t climax);
void td_scene_deinit(struct td_scene *scene);
