#include "trace/replay/source_text.h"

struct td_error *td_source_text_get(struct td_trace *trace, const char *file,
				    const struct td_source_text **ret)
{
	(void)trace;
	(void)file;
	*ret = NULL; // no bundle holds source yet
	return NULL;
}
