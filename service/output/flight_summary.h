// The part of `tracedepot show` for an ftrace recording or a kernel dump.
#pragma once

#include <stdio.h>

#include "service/client/client.h"

// The kernel's release and panic, its instances, and the last events of each.
TD_MUST_USE struct td_error *td_flight_summary_print(struct td_client *client, const char *id,
						     FILE *out);
