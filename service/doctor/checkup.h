// Records the specimen with one backend, decodes that as a server would, and compares the paths.
#pragma once

#include "collector/collector.h"

struct td_checkup {
	struct td_collect_settings settings; // without a backend if the recording did not begin
	uint64_t instructions;		     // that were compared
	struct td_warnings warnings;	     // the trace's
};

void td_checkup_deinit(struct td_checkup *checkup);

// `config` has the backend and its options. Fails if it cannot record, or a path is not the
// expected one. Call td_checkup_deinit() even then.
TD_MUST_USE struct td_error *td_checkup_run(struct td_collect_config config,
					    struct td_checkup *checkup);
