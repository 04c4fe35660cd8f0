#include "service/output/frames.h"

#include <inttypes.h>

#include "base/json_get.h"
#include "service/client/remote.h"
#include "trace/bundle/system_path.h"

struct td_error *td_frames_get_modules(struct td_client *client, const char *id,
				       struct json_object **ret)
{
	return td_remote_get(client, id, "/modules?limit=1000", ret);
}

static bool is_own(struct json_object *frame, struct json_object *modules)
{
	if (td_is_system_path(td_get_string(frame, "file") ?: "") ||
	    td_text_equal(td_get_string(frame, "function"), "_start"))
		return false;
	for (size_t i = 0; i < td_get_length(modules); i++) {
		struct json_object *module = json_object_array_get_idx(modules, i);
		if (td_text_equal(td_get_string(module, "name"), td_get_string(frame, "module")))
			return !td_is_system_path(td_get_string(module, "systemPath") ?: "");
	}
	return false;
}

size_t td_frames_find_own(struct json_object *frames, struct json_object *modules)
{
	struct json_object *list = td_get_member(modules, "modules", json_type_array);
	size_t own = 0;
	while (own < td_get_length(frames) && !is_own(json_object_array_get_idx(frames, own), list))
		own++;
	return own;
}

void td_frame_write(struct json_object *frame, struct td_writer *out)
{
	const char *name = td_get_string(frame, "function") ?: td_get_string(frame, "address");
	td_writef(out, "%s`%s", td_get_string(frame, "module") ?: "?", name ?: "?");
	if (td_get_bool(frame, "inlined", false))
		td_write_text(out, " [inlined]");
	if (td_get_string(frame, "file"))
		td_writef(out, " at %s:%" PRIu64, td_get_string(frame, "file"),
			  td_get_u64(frame, "line", 0));
}
