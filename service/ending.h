// How a trace ends: the stack, and the last source lines that ran.
#pragma once

#include <stdio.h>

#include "service/client.h"

// Of the thread that failed, or else the main one. The trace is ready.
TD_MUST_USE struct td_error *td_ending_print(struct td_client *client, const char *id, FILE *out);
