#include "service/output/frames.h"

#include <inttypes.h>

size_t td_frames_find_own(struct json_object *frames)
{
	size_t own = 0;
	while (own < td_get_length(frames) &&
	       !td_get_bool(json_object_array_get_idx(frames, own), "own", false))
		own++;
	return own;
}

void td_frame_write(struct json_object *frame, struct td_writer *out)
{
	const char *name = td_get_string(frame, "function");
	const char *offset = name ? NULL : td_get_string(frame, "moduleAddress");
	td_writef(out, "%s%c%s", td_get_string(frame, "module") ?: "?", offset ? '+' : '`',
		  (name ?: offset) ?: "?");
	if (td_get_bool(frame, "inlined", false))
		td_write_text(out, " [inlined]");
	if (td_get_string(frame, "file"))
		td_writef(out, " at %s:%" PRIu64, td_get_string(frame, "file"),
			  td_get_u64(frame, "line", 0));
}
