// With LIBRARY, an interpreter's protected calls. Without, a program that nests them.
void protect(void (*callback)(void), int fails);
void nest(void (*callback)(void));
unsigned grind(unsigned turns);

#ifdef LIBRARY
#include <setjmp.h>

void protect(void (*callback)(void), int fails)
{
	jmp_buf mark;
	if (setjmp(mark))
		return;
	callback();
	if (fails)
		longjmp(mark, 1);
}

void nest(void (*callback)(void))
{
	protect(callback, 1);
}

unsigned grind(unsigned turns)
{
	unsigned odd = 0;
	while (turns--)
		if (turns % 3)
			odd++;
	return odd;
}
#else
static volatile int is_chosen, sink;

static void inner(void)
{
	sink++;
}

static void outer(void)
{
	nest(inner);
	grind(4000000);
	if (is_chosen) // choice
		sink++;
}

int main(int argc, char **argv)
{
	is_chosen = argv[argc - 1][0] == 'y';
	protect(outer, 0);
	return 0;
}
#endif
