// How a trace ends: the stack, the last source lines that ran, and where the other threads were.
#pragma once

#include <stdio.h>

#include "service/client/client.h"

// Of the thread that failed, or else the main one. The trace is ready.
TD_MUST_USE struct td_error *td_ending_print(struct td_client *client, const char *id, FILE *out);
