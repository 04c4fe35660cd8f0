#include "service/libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "base/text.h"
#include "service/output/print.h"

struct td_deferred {
	void *_Atomic target; // where the stub jumps
	const char *library, *name, *version;
};

// The linker marks a section's ends. A program without stubs has none.
extern struct td_deferred first[] __asm__("__start_td_deferred") __attribute__((weak));
extern struct td_deferred end[] __asm__("__stop_td_deferred") __attribute__((weak));

static struct td_error *resolve(struct td_deferred *function)
{
	void *library = dlopen(function->library, RTLD_LAZY);
	void *target = NULL;
	if (library)
		target = *function->version ? dlvsym(library, function->name, function->version) :
					      dlsym(library, function->name);
	if (!target)
		return td_error_new(TD_UNAVAILABLE, "cannot load a library: %s", dlerror());
	function->target = target;
	return NULL;
}

static bool is_for_network(const char *library)
{
	static const char *const names[] = { "libcurl.", "libexpat.", "libgnutls.",
					     "libmicrohttpd.", "libpq." };
	for (size_t i = 0; i < TD_COUNT(names); i++)
		if (td_starts_with(library, names[i]))
			return true;
	return false;
}

struct td_error *td_libraries_load(bool uses_network)
{
	for (struct td_deferred *function = first; function != end; function++)
		if (uses_network || !is_for_network(function->library))
			TD_TRY(resolve(function));
	return NULL;
}

__attribute__((used)) static void *resolve_or_abort(struct td_deferred *function)
{
	int saved_errno = errno;
	if (!td_succeeded(resolve(function)))
		abort();
	errno = saved_errno;
	return function->target;
}

// Where a stub jumps at first. It keeps every register that can hold an argument, and %rax, which
// counts those of a variadic call.
__asm__(".pushsection .text\n"
	".globl td_libraries_enter\n"
	".type td_libraries_enter, @function\n"
	"td_libraries_enter:\n"
	".cfi_startproc\n"
	"push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	".irp r, rdi, rsi, rdx, rcx, r8, r9, rax\n"
	"push %\\r\n"
	".endr\n"
	"sub $8 * 16 + 8, %rsp\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"movaps %xmm\\n, 16 * \\n(%rsp)\n"
	".endr\n"
	"mov %r11, %rdi\n"
	"call resolve_or_abort\n"
	"mov %rax, %r11\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
	"movaps 16 * \\n(%rsp), %xmm\\n\n"
	".endr\n"
	"add $8 * 16 + 8, %rsp\n"
	".irp r, rax, r9, r8, rcx, rdx, rsi, rdi\n"
	"pop %\\r\n"
	".endr\n"
	"pop %rbp\n"
	".cfi_def_cfa %rsp, 8\n"
	"jmp *%r11\n"
	".cfi_endproc\n"
	".popsection");
