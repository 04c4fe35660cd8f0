// A trace, as the API gives it, put into words.
#pragma once

#include <stdio.h>

#include "base/writer.h"
#include "service/client/client.h"

// Writes "KEY:VALUE" for each tag, with commas between them.
void td_summary_write_tags(struct json_object *trace, struct td_writer *out);

// Prints what the trace is, how its program ended, its warnings and, once it is indexed, its
// ending and threads, which it asks the server for.
TD_MUST_USE struct td_error *td_summary_print(struct td_client *client, struct json_object *trace,
					      FILE *out);

// Waits for the index, and prints how the program ended, the warnings, and the explanation.
TD_MUST_USE struct td_error *td_summary_print_failure(struct td_client *client, const char *id,
						      FILE *out);

// The mode of a PT trace, or else the kind; NULL if the reply lacks it.
const char *td_summary_mode(struct json_object *trace);
