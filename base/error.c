#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#undef td_error_new
#undef td_error_os
#undef td_error_no_memory
#undef td_error_wrap

// Shared by all threads, and never written.
static struct td_error no_memory = { .code = TD_NO_MEMORY, .message = "out of memory" };

struct td_error *td_error_no_memory(void)
{
	return &no_memory;
}

static char *format_text(const char *format, va_list args)
{
	char *text;
	return vasprintf(&text, format, args) < 0 ? NULL : text;
}

struct td_error *td_error_new(enum td_code code, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *message = format_text(format, args);
	va_end(args);
	struct td_error *err = message ? malloc(sizeof(*err)) : NULL;
	if (!err) {
		free(message);
		return &no_memory;
	}
	*err = (struct td_error){ .code = code, .message = message };
	return err;
}

struct td_error *td_error_os(const char *format, ...)
{
	int cause = errno;
	va_list args;
	va_start(args, format);
	TD_AUTO_FREE char *context = format_text(format, args);
	va_end(args);
	if (!context)
		return &no_memory;

	enum td_code code = TD_INTERNAL;
	if (cause == ENOSPC || cause == EDQUOT)
		code = TD_NO_SPACE;
	else if (cause == ENOMEM)
		code = TD_NO_MEMORY;
	else if (cause == EMFILE || cause == ENFILE)
		code = TD_UNAVAILABLE;
	errno = cause;
	return td_error_new(code, "%s: %m", context);
}

struct td_error *td_error_wrap(struct td_error *err, const char *format, ...)
{
	if (!err || err == &no_memory)
		return err;
	va_list args;
	va_start(args, format);
	TD_AUTO_FREE char *context = format_text(format, args);
	va_end(args);
	char *message;
	if (context && asprintf(&message, "%s: %s", context, err->message) >= 0) {
		free(err->message);
		err->message = message;
	}
	return err;
}

void td_error_add_fault(struct td_error *err, const char *pointer, const char *detail)
{
	if (err == &no_memory)
		return;
	struct td_fault *faults = reallocarray(err->faults, err->fault_count + 1, sizeof(*faults));
	if (!faults)
		return;
	err->faults = faults;
	struct td_fault fault = { strdup(pointer), strdup(detail) };
	if (fault.pointer && fault.detail) {
		faults[err->fault_count++] = fault;
	} else {
		free(fault.pointer);
		free(fault.detail);
	}
}

void td_error_free(struct td_error *err)
{
	if (!err || err == &no_memory)
		return;
	for (size_t i = 0; i < err->fault_count; i++) {
		free(err->faults[i].pointer);
		free(err->faults[i].detail);
	}
	free(err->faults);
	free(err->message);
	free(err);
}
