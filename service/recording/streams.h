// The standard streams for a run that is not the command's first.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

// Where standard input stands if it is a file, and else -1.
off_t td_input_position(void);

// Our own streams, while others stand in their place; -1 for one that was left alone.
struct td_streams {
	int saved[3];
};

// Until td_streams_restore(), a command that is started reads the file at standard input from
// `position` on, unless that is -1. If `mutes`, its other streams are /dev/null. Restore them even
// after a failure.
TD_MUST_USE struct td_error *td_streams_replace(struct td_streams *streams, off_t position,
						bool mutes);
void td_streams_restore(struct td_streams *streams);
