// Runs the same ways again and again, where what looks the same in the packets is not.
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

static volatile unsigned sink;
static jmp_buf mark;
static char digits[] = "1234567";

static void leaf(void)
{
	sink++;
}

static void (*volatile hook)(void) = leaf;

static void pair(void)
{
	leaf();
	hook();
}

static void spin(unsigned turns)
{
	while (turns--)
		pair();
}

// A return into either has the same packets around it.
static void left(void)
{
	spin(40);
	spin(40);
}

static void right(void)
{
	spin(40);
	sink += 2;
	spin(40);
}

static void even(unsigned depth);

static void odd(unsigned depth)
{
	spin(3);
	even(depth - 1);
	spin(3);
}

static void even(unsigned depth)
{
	if (depth)
		odd(depth);
}

// No shortcut may take this call.
static void marked(void)
{
	if (setjmp(mark))
		sink--;
	pair();
}

// The same packets, for ever more instructions.
static void run_generated(void)
{
	// dec %edi; jnz to the start; ret
	static const unsigned char tail[] = { 0xff, 0xcf, 0x75, 0xf4, 0xc3 };
	static const unsigned char heads[][8] = {
		{ 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0 },
		{ 0x0f, 0x1f, 0x40, 0, 0x0f, 0x1f, 0x40, 0 },
		{ 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90 },
	};
	unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (unsigned i = 0; i < 3; i++) {
		memcpy(code, heads[i], sizeof(heads[i]));
		memcpy(code + sizeof(heads[i]), tail, sizeof(tail));
		((void (*)(unsigned))code)(20000);
	}
}

int main(void)
{
	for (unsigned i = 0; i < 200; i++)
		(i % 3 ? left : right)();
	for (unsigned i = 0; i < 2000; i++)
		marked();
	// Addresses in the C library have other upper bits.
	for (unsigned i = 0; i < 2000; i++)
		spin((unsigned)strlen(digits + i % 4));
	spin(1000000);
	run_generated();
	// Past the return stack's depth, and then past that of the profile's paths.
	for (unsigned depth = 50; depth <= 400; depth += 10)
		even(depth);
	spin(2000);
	return 0;
}
