// Aborts if it has an argument. The tests know its line numbers.
#include <stdlib.h>

static volatile int sink;

static inline __attribute__((always_inline)) void give_up(void)
{
	sink = 2;
	abort();
}

int main(int argc, char **argv)
{
	sink = 1;
	if (argc > 1)
		give_up();
	return 0;
}
