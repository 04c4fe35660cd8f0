#include "tests/unit/kit/check.h"

#include <string.h>

void fail_with(struct td_error *err, const char *file, int line)
{
	if (err)
		print_error("unexpected error %d: %s\n", err->code, err->message);
	else
		print_error("an error was expected\n");
	td_error_free(err);
	_fail(file, line);
	abort();
}

void check_fails(struct td_error *err, enum td_code code, const char *text, const char *file,
		 int line)
{
	if (!err || err->code != code || !strstr(err->message, text))
		fail_with(err, file, line);
	td_error_free(err);
}
