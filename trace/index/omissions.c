#include "trace/index/omissions.h"

#include "base/text.h"

static const struct {
	const char *code;
	enum td_omission omission;
} signs[] = {
	{ "part", TD_OMITS_REST },
	{ "wrapped", TD_OMITS_START },
	{ "late-threads", TD_OMITS_START },
	{ "decode-errors", TD_OMITS_STRETCHES },
	{ "lost-packets", TD_OMITS_STRETCHES },
	{ "partial-trace", TD_OMITS_STRETCHES },
	{ "truncated", TD_OMITS_STRETCHES },
	{ "no-sync-point", TD_OMITS_THREADS },
	{ "untraced-threads", TD_OMITS_THREADS },
	{ "untraced-exec", TD_OMITS_THREADS },
};

uint32_t td_omissions_of(const struct td_warnings *warnings)
{
	uint32_t omissions = 0;
	td_vec_each (warning, &warnings->list)
		for (size_t i = 0; i < TD_COUNT(signs); i++)
			if (td_text_equal(warning->code, signs[i].code))
				omissions |= signs[i].omission;
	return omissions;
}

#define CAVEAT(reason) "code that is not in what was kept may still have run: the trace " reason

const char *td_omissions_caveat(uint32_t omissions)
{
	if (omissions & TD_OMITS_REST)
		return CAVEAT("is a part of a run");
	if (omissions & TD_OMITS_START)
		return CAVEAT("lost its start");
	if (omissions & TD_OMITS_STRETCHES)
		return CAVEAT("has gaps");
	if (omissions & TD_OMITS_THREADS)
		return CAVEAT("lacks some threads or programs");
	return omissions ? CAVEAT("has an outdated index") : NULL;
}
