// A chain of calls with arguments of many kinds. The first argument picks how the last one fails.
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

enum colour { RED, GREEN = -3, BLUE = 7 };

struct pair {
	int left;
	long right;
};

struct flags {
	unsigned low : 3;
	int middle : 7;
	char name[4];
	pair inner;
};

volatile long sink;
int *volatile target = (int *)0x1234;
void (*volatile nowhere)(void);
const char *way;

static void give_up(int)
{
	abort();
}

APART int fail(int *where, double ratio, float share, long dead)
{
	sink = dead;
	if (way[0] == 'a')
		assert(!where);
	if (way[0] == 'n')
		nowhere();
	if (way[0] == 'l')
		while (sink)
			sink = 1;
	*where = 1;
	return ratio * share + *where;
}

static INLINED int folded(int depth, const char *label)
{
	int result = fail(target, sink + 0.25, sink - 1.5f, sink + 41);
	sink = depth + label[0];
	return result;
}

APART int aggregates(pair both, flags bits, const long &shared, long double wide)
{
	int result = folded(both.left + 1, way);
	sink = both.left + both.right + bits.middle + shared + wide;
	return result;
}

APART int scalars(char letter, bool yes, colour tint, short small, uint64_t large, const char *text,
		  int seventh, void *eighth)
{
	long shared = sink + 99;
	int result = aggregates({ small, -9 }, { 5, -20, "abc", { 1, 2 } }, shared, 1.5L);
	sink = letter + yes + tint + small + large + text[0] + seventh + (long)eighth;
	return result;
}

// Optimised, these keep none of their arguments: only their callers know them.
APART int forgetful(long first, long second)
{
	sink = first + second;
	sink = 0;
	long zero = sink;
	return 1 + scalars('\n' + zero, !zero, colour(GREEN + zero), -5 + zero, UINT64_MAX - zero,
			   "say \"hi\"\t\x80" + zero, 77 + zero, (void *)(0x42 + zero));
}

APART int detour(long first, long second);

APART int twice(long first, long second)
{
	if (first < 1000)
		return detour(first, second);
	return 1 + forgetful(sink + second, 6);
}

APART int detour(long first, long second)
{
	return twice(first + 1000, second + 1);
}

APART int overflow(int depth, long mark)
{
	char room[40];
	__asm__ volatile("" : : "r"(room) : "memory");
	return overflow(depth + 1, mark) + room[depth & 7] + mark;
}

static void pass_on(int number)
{
	signal(number, SIG_DFL);
	if (way[0] == 'r')
		raise(number);
}

int main(int count, char **words)
{
	way = words[1];
	if (way[0] == 'h')
		signal(SIGSEGV, give_up);
	if (way[0] == 'r' || way[0] == 'f')
		signal(SIGSEGV, pass_on);
	if (way[0] == 'u')
		return count + INT32_MAX;
	if (way[0] == 'w')
		target = (int *)0x7878787878787878;
	if (way[0] == 'o')
		return overflow(0, sink + 321);
	return 1 + twice(count == 2 ? 11 : sink, 22);
}
