#include "service/recording/project_options.h"

static struct td_error *read_patterns(const struct td_arguments *arguments, const char *name,
				      struct td_pattern_list *patterns)
{
	for (const char *pattern; (pattern = td_option_item(arguments, name, patterns->count));) {
		if (patterns->count == TD_MAX_PATTERNS)
			return td_error_new(TD_BAD_ARGUMENT, "--%s takes at most %d patterns", name,
					    TD_MAX_PATTERNS);
		TD_TRY(td_error_wrap(td_project_check_pattern(pattern), "--%s", name));
		TD_TRY(td_vec_push(patterns, pattern));
	}
	return NULL;
}

struct td_error *td_project_options_read(const struct td_arguments *arguments,
					 struct td_project_options *options)
{
	options->root = td_option_text(arguments, "source-root");
	options->omits_source = td_option_flag(arguments, "no-source");
	TD_TRY(td_project_check_root(options->root));
	TD_TRY(read_patterns(arguments, "own", &options->own));
	return read_patterns(arguments, "not-own", &options->not_own);
}
