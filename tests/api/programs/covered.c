// Its coverage is compared with gcov's.
#include <stdio.h>

static volatile int sink;

static inline __attribute__((always_inline)) void bump(int by)
{
	sink += by; // inlined twice
}

void never_called(void)
{
	puts("never");
}

int fibonacci(int n)
{
	if (n < 2)
		return n;
	return fibonacci(n - 1) + fibonacci(n - 2);
}

void classify(int n)
{
	if (n % 3 == 0)
		bump(1);
	else if (n > 100)
		sink = 0;
	else
		bump(2);
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		classify(i);
	while (sink < 40)
		sink += fibonacci(5);
	return 0;
}
