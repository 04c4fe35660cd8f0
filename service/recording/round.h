// One recording by `record`, from its start until its trace is kept.
#pragma once

#include "service/recording/destination.h"
#include "service/recording/result.h"
#include "service/recording/watch.h"

// Set `plan`, and leave the rest zero.
struct td_round {
	const struct td_record_plan *plan;
	struct td_watch watch;
	struct td_result result;
	char *scratch;
};

// `config` is the plan's, perhaps with changes. Call td_round_deinit() even after a failure.
TD_MUST_USE struct td_error *td_round_start(struct td_round *round,
					    const struct td_collect_config *config,
					    uint64_t timeout_ms);
// The run may then be started again.
void td_round_deinit(struct td_round *round);

bool td_round_varies_schedule(const struct td_round *round);
// Says how it is recorded or, even if `quiet`, that it is not.
void td_round_announce(const struct td_round *round, bool quiet);

struct td_result td_round_finish(struct td_round *round);

// As td_destination_keep(), once it has finished.
bool td_round_keep(struct td_round *round, struct td_destination *destination, struct td_kept *ret);
