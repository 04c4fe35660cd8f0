#include "trace/kernel/flight/crash.h"

#include <stdlib.h>

void td_crash_deinit(struct td_crash *crash)
{
	free(crash->log);
	free(crash->panic);
}
