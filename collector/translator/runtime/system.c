#include "collector/translator/runtime/system.h"

#include <fcntl.h>
#include <sys/mman.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *memcpy(void *to, const void *from, size_t size)
{
	void *at = to;
	__asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	void *at = to;
	__asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
	return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
	for (const uint8_t *x = a, *y = b; size--; x++, y++)
		if (*x != *y)
			return *x - *y;
	return 0;
}

size_t strlen(const char *text)
{
	size_t length = 0;
	while (text[length])
		length++;
	return length;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

bool td_peek_text(char *to, uint64_t from, size_t capacity)
{
	enum { PIECE = 128 }; // divides a page, so that no piece reaches into the next
	for (size_t done = 0; done < capacity;) {
		size_t size = TD_MIN(PIECE - (from + done) % PIECE, capacity - done);
		if (!td_peek(to + done, from + done, size))
			return false;
		while (size--)
			if (!to[done++])
				return true;
	}
	return false;
}

void *td_allocate(size_t size)
{
	long address = td_sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (td_is_errno(address))
		return NULL;
	td_sys(SYS_madvise, address, size, MADV_DONTDUMP);
	return td_pointer((uint64_t)address);
}

char *td_append(char *at, const char *end, const char *text)
{
	while (*text && at + 1 < end)
		*at++ = *text++;
	*at = '\0';
	return at;
}

char *td_append_number(char *at, const char *end, uint64_t number)
{
	char digits[24], *first = digits + sizeof(digits) - 1;
	*first = '\0';
	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	return td_append(at, end, first);
}

const char *td_after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

bool td_is_same_text(const char *a, const char *b)
{
	const char *rest = td_after(a, b);
	return rest && !*rest;
}

const char *td_last_component(const char *path)
{
	const char *last = path;
	for (; *path; path++)
		if (*path == '/')
			last = path + 1;
	return last;
}

void td_read_link(int dir_fd, const char *path, char *ret)
{
	long length = td_sys(SYS_readlinkat, dir_fd, path, ret, PATH_MAX - 1);
	ret[TD_MAX(length, 0)] = '\0';
}

void td_path_of(int fd, char *ret)
{
	char link[48], *end = link + sizeof(link);
	td_append_number(td_append(link, end, "/proc/thread-self/fd/"), end, (uint64_t)fd);
	td_read_link(AT_FDCWD, link, ret);
}
