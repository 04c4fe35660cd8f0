// Stack frames from the API, for people: which are the program's own, and how one is written.
#pragma once

#include "base/writer.h"
#include "service/client/client.h"

// The caller puts the page. It is for td_frames_find_own().
TD_MUST_USE struct td_error *td_frames_get_modules(struct td_client *client, const char *id,
						   struct json_object **ret);

// The position of the innermost frame outside the system's libraries, headers and start-up code,
// or the number of frames.
size_t td_frames_find_own(struct json_object *frames, struct json_object *modules);

// As in "app`main at main.c:7".
void td_frame_write(struct json_object *frame, struct td_writer *out);
