// Makes and changes code in the way that its argument names. It exits with 0 if all ran as written.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)
#define ROUNDS 300

__attribute__((noipa)) int original(void)
{
	return 1;
}

__attribute__((noipa)) int replacement(void)
{
	return 2;
}

__attribute__((noipa)) void crash(void)
{
	abort();
}

static uint8_t *new_page(void)
{
	return mmap(NULL, 4096, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Some nops, `mov $value, %eax`, and `ret`.
static void write_constant(uint8_t *code, int value)
{
	code = memset(code, 0x90, value % 3) + value % 3;
	*code = 0xb8;
	memcpy(code + 1, &value, 4);
	code[5] = 0xc3;
}

static int run(void *code)
{
	return ((int (*)(void))code)();
}

static int rewrite(uint8_t *written, uint8_t *executed)
{
	for (int i = 1; i <= ROUNDS; i++) {
		write_constant(written, i);
		if (run(executed) != i)
			return 1;
	}
	return 0;
}

static int rewrite_through_alias(void)
{
	int fd = memfd_create("code", 0);
	ftruncate(fd, 4096);
	return rewrite(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		       mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0));
}

static int rewrite_while_not_executable(uint8_t *code)
{
	for (int i = 1; i <= ROUNDS; i++) {
		mprotect(code, 4096, PROT_READ | PROT_WRITE);
		write_constant(code, i);
		mprotect(code, 4096, PROT_READ | PROT_EXEC);
		if (run(code) != i)
			return 1;
	}
	return 0;
}

static int patch_and_restore(void)
{
	uint8_t *code = (uint8_t *)original, saved[5];
	int32_t distance = (uint8_t *)replacement - (code + 5);
	int sum = original();
	mprotect((void *)((uintptr_t)code & -4096), 8192, RWX);
	memcpy(saved, code, 5);
	*code = 0xe9;
	memcpy(code + 1, &distance, 4);
	sum += original();
	if (!fork())
		_exit(original() != 2);
	int status;
	wait(&status);
	memcpy(code, saved, 5);
	return status || sum + original() != 4;
}

// As the JVM does to tell a 386. The code lies at an odd address.
static int check_alignment(uint8_t *code)
{
	static const char toggle[] = "\x9c\x81\x34\x24\x00\x00\x04\x00\x9d"; // pushf; xorl; popf
	uint8_t *at = mempcpy(++code, toggle, 9);
	at = mempcpy(at, "\x9c\x58\x85\xc0\x74\x00", 6); // pushf; pop %rax; test; jz
	at = mempcpy(at, toggle, 9);
	*at = 0xc3;
	return !(run(code) & 0x40000);
}

// `outer` calls `inner`, which calls its argument.
static int crash_in_named_code(uint8_t *code)
{
	memcpy(code, "\xe8\x0b\x00\x00\x00\xc3", 6);
	memcpy(code + 16, "\x50\x50\xff\xd7\x59\x59\xc3", 7);
	char path[64];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx 6 outer\n%lx 7 inner\n", (long)code, (long)code + 16);
	fclose(map);
	((void (*)(void (*)(void)))code)(crash);
	return 1;
}

int main(int count, char **words)
{
	uint8_t *code = new_page();
	if (!strcmp(words[1], "in-place"))
		return rewrite(code, code);
	if (!strcmp(words[1], "alias"))
		return rewrite_through_alias();
	if (!strcmp(words[1], "protect"))
		return rewrite_while_not_executable(code);
	if (!strcmp(words[1], "patch"))
		return patch_and_restore();
	if (!strcmp(words[1], "alignment"))
		return check_alignment(code);
	return crash_in_named_code(code);
}
