// Ends what a killed command leaves running. It would hold the job's output open, and hang the job.
//
// The command shares the process group of `record`, so a signal to the group will not do.
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct td_children {
	TD_VEC(pid_t) pids;
};

// From now on, descendants that lose their parent become our children. Lists those that we have
// already: the command, which is the collector's to reap.
TD_MUST_USE struct td_error *td_orphans_adopt(struct td_children *earlier);

// Kills and reaps the children that came since, and their descendants. It needs /proc.
TD_MUST_USE struct td_error *td_orphans_end(const struct td_children *earlier);
