// Places in the source, as an explanation gives them, for people.
#pragma once

#include <stdio.h>

#include "base/json_get.h"
#include "base/writer.h"

// As in "main at src/main.c:7", with a path from the current folder if the file is under that.
void td_place_write(struct json_object *place, struct td_writer *out);

// Prints the place's line with up to `before` and `after` others, and what its "edit" replaced.
// Prints nothing if it has no "source".
TD_MUST_USE struct td_error *td_excerpt_print(struct json_object *place, uint64_t before,
					      uint64_t after, FILE *out);
