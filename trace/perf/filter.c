#include "trace/perf/filter.h"

#include <string.h>

#include "base/text.h"

// `ret` borrows its path from `text`.
static bool parse(char *text, struct td_address_filter *ret)
{
	ret->stops = td_starts_with(text, "stop ");
	if (!ret->stops && !td_starts_with(text, "filter "))
		return false;
	ret->start = strtoull(strchr(text, ' '), &text, 0);
	if (*text != '/')
		return false;
	ret->size = strtoull(text + 1, &text, 0);
	ret->path = *text == '@' ? text + 1 : NULL;
	return ret->size && (ret->path ? *ret->path : !*text);
}

struct td_error *td_perf_filter_export(const char *text, struct td_bundle *bundle)
{
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(text));
	struct td_address_filter filters[TD_MAX_ADDRESS_FILTERS];
	size_t count = 0;
	for (char *rest = copy; rest; count++) {
		if (count == TD_COUNT(filters) || !parse(strsep(&rest, ","), &filters[count]))
			return NULL;
	}
	TD_TRY(td_vec_reserve(&bundle->filters, count));
	for (size_t i = 0; i < count; i++) {
		if (filters[i].path)
			TD_TRY_ALLOC(filters[i].path, strdup(filters[i].path));
		bundle->filters.items[bundle->filters.count++] = filters[i];
	}
	return NULL;
}
