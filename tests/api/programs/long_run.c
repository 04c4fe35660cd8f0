// Makes many calls, of which the one that the first argument names goes another way. A second
// argument of 1 turns a branch on a counter's parity into its opposite.
#include <stdlib.h>

static volatile long total;

static void step(long round, long odd)
{
	total += atoi("7");
	if (round == odd) // odd
		total++;
}

static void parities(int flip)
{
	for (unsigned i = 0; i < 1 << 14; i++) {
		if (__builtin_parity(i) == flip) // parity
			total++;
		else
			total--;
	}
}

int main(int argc, char **argv)
{
	long odd = atol(argv[1]);
	for (long round = 0; round < 20000; round++)
		step(round, odd);
	parities(atoi(argv[argc - 1]));
	return 0;
}
