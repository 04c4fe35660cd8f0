// What the run-time has in place of libc. System calls return a negated errno on failure.
#pragma once

#include <errno.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/macros.h"

#define TD_PAGE UINT64_C(4096)

// The compiler may not assume what these do under -ffreestanding.
#define td_copy_bytes __builtin_memcpy
#define td_fill_bytes __builtin_memset

// For the run-time's own ends. The program's seccomp filters let these pass.
long td_own_syscall(long number, long a, long b, long c, long d, long e, long f);
#define TD_SYS_(number, a, b, c, d, e, f, ...) \
	td_own_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define td_sys(...) TD_SYS_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool td_is_errno(long result)
{
	return (unsigned long)result > -TD_PAGE;
}

static inline void *td_pointer(uint64_t address)
{
	return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static inline uint64_t td_round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) & -unit;
}

// Copies from or to the program's memory, and returns how many bytes a fault left uncopied.
size_t td_copy_or_fault(void *to, const void *from, size_t size);

static inline bool td_peek(void *to, uint64_t from, size_t size)
{
	return !td_copy_or_fault(to, td_pointer(from), size);
}

static inline bool td_poke(uint64_t to, const void *from, size_t size)
{
	return !td_copy_or_fault(td_pointer(to), from, size);
}

// False if it is unreadable, or does not fit.
bool td_peek_text(char *to, uint64_t from, size_t capacity);

// Zeroed pages that no core file holds, or NULL.
void *td_allocate(size_t size);

// Each writes at `at` as much as fits before `end` with a NUL, and returns where that is.
char *td_append(char *at, const char *end, const char *text);
char *td_append_number(char *at, const char *end, uint64_t number);

bool td_is_same_text(const char *a, const char *b);
// What follows `prefix` in `text`, or NULL.
const char *td_after(const char *text, const char *prefix);
const char *td_last_component(const char *path);

// `ret` has room for PATH_MAX bytes. It is left empty if the link cannot be read.
void td_read_link(int dir_fd, const char *path, char *ret);
void td_path_of(int fd, char *ret);
