#include "trace/compare/suspects/testiness.h"

#include "base/text.h"

struct td_error *td_test_functions_name(const struct td_tests *tests,
					const struct td_failures *failures,
					struct td_names *test_functions)
{
	td_vec_each (failure, &failures->list) {
		// An `assert` may as well be in the code that is tested.
		bool is_check = failure->kind == TD_FAILURE_CHECK &&
				(tests->framework || failure->is_inferred);
		const struct td_backtrace *stack = &failure->at.stack;
		for (size_t i = stack->frames.count; i--;) {
			const struct td_backtrace_frame *frame = &stack->frames.items[i];
			uint32_t number;
			if (!frame->is_own || !frame->function)
				continue;
			TD_TRY(td_names_intern(test_functions, frame->function, &number));
			if (!is_check)
				break;
		}
	}
	return NULL;
}

// Only the last three folders count: the whole checkout may lie in one with such a name.
static bool is_test_path(const char *path)
{
	const char *name = td_base_name(path), *folders = name;
	for (unsigned slashes = 0; folders > path && slashes < 4;)
		slashes += *--folders == '/';
	return strcasestr(name, "test") || strcasestr(name, "_spec") || strstr(folders, "/test/") ||
	       strstr(folders, "/tests/");
}

enum td_testiness td_testiness_of(const struct td_own_sites *sites, const struct td_own_site *site,
				  const struct td_names *test_functions)
{
	if (site->function && td_names_find(test_functions, site->function) != TD_NONE)
		return TD_TEST_FUNCTION;
	return site->file != TD_NONE && is_test_path(sites->files.items[site->file].path) ?
		       TD_TEST_FILE :
		       TD_NO_TEST;
}
