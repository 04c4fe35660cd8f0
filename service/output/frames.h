// Stack frames from the API, for people: which one to point at, and how one is written.
#pragma once

#include "base/json_get.h"
#include "base/writer.h"

// The position of the innermost frame that the server calls own, or the number of frames.
size_t td_frames_find_own(struct json_object *frames);

// As in "app`main at main.c:7". Without a symbol, as in "app+0x1209", which addr2line takes.
void td_frame_write(struct json_object *frame, struct td_writer *out);
