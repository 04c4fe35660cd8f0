#include "trace/replay/own.h"

#include "trace/bundle/system_path.h"
#include "trace/replay/places.h"

bool td_is_own_module(const char *path)
{
	return !td_is_system_path(path);
}

bool td_is_own_file(const char *path)
{
	return !path || !td_is_system_path(path);
}

bool td_is_own_line(const struct td_trace *trace, uint32_t module, const char *file)
{
	return td_is_own_module(trace->bundle.modules.items[module].system_path) &&
	       td_is_own_file(file);
}

bool td_is_own_frame(const struct td_trace *trace, uint32_t module, const char *file,
		     const char *function)
{
	// The C library's start-up code is linked into the program, and is on every stack.
	return td_is_own_line(trace, module, file) && !td_text_equal(function, "_start");
}

struct td_error *td_is_own_function(struct td_trace *trace, uint32_t module, uint64_t entry,
				    bool *ret)
{
	*ret = td_is_own_line(trace, module, NULL);
	if (!*ret)
		return NULL;
	struct td_place place;
	TD_TRY(td_place_find(trace, module, entry, &place));
	struct td_inlining level = { .call_file = place.file, .parent = place.inlining };
	while (level.parent)
		TD_TRY(td_place_inlining(trace, level.parent, &level));
	*ret = td_is_own_frame(trace, module, level.call_file, place.function);
	return NULL;
}
