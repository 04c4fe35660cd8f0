// Every kind of branch, and what QEMU treats specially. It needs no C library, so it takes the same
// path on any processor. With BARE it is a whole program.
static volatile unsigned sink;
static char from[300], to[300];

static unsigned work_recurse(unsigned depth)
{
	if (!depth)
		return 1;
	unsigned below = work_recurse(depth - 1);
	sink = below;
	return below + depth;
}

static void work_copy(unsigned seed)
{
	void *source = from, *target = to;
	unsigned long count = seed % 3 ? seed % sizeof(from) : 0;
	__asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(count) : : "memory");
}

static void work_oddities(unsigned seed)
{
	unsigned long scratch = seed % 5 + 1;
	__asm__ volatile("1: loop 1b\n"
			 "call 2f\n" // never returns
			 "2: pop %0\n"
			 "jz 3f\n" // to the next instruction
			 "3: call 4f\n"
			 "ud2\n"
			 "jmp 5f\n"
			 "4: pop %0; add $2, %0; push %0; ret\n" // returns elsewhere
			 "5:\n"
			 : "+c"(scratch));
}

static void work_across_pages(unsigned seed)
{
	__asm__ volatile("jmp 1f\n"
			 ".balign 4096\n"
			 ".skip 4096 - 4\n"
			 "1: nop; nop; mov $0x12345678, %0\n"
			 "jmp 2f\n"
			 ".balign 4096\n"
			 ".skip 4096 - 3\n"
			 "2: nop; .byte 0xe9; .long 1; int3\n"
			 : "+r"(seed));
}

static void work_switch(unsigned seed)
{
	static const void *const cases[] = { &&atomic, &&deep, &&done };
	goto *cases[seed % 3];
atomic:
	__sync_fetch_and_add(&sink, seed);
	return;
deep:
	work_recurse(seed % 90);
done:
	sink = 0;
}

static void work(unsigned rounds)
{
	static void (*const volatile steps[])(unsigned) = { work_copy, work_oddities,
							    work_across_pages, work_switch };
	for (unsigned seed = 1; rounds--; seed = seed * 1103515245 + 12345)
		steps[seed >> 16 & 3](seed >> 18);
}

#ifdef BARE
static void system_call(long number_64, long number_32)
{
#ifdef __x86_64__
	__asm__ volatile("syscall" : "+a"(number_64) : "D"(0) : "rcx", "r11");
#else
	__asm__ volatile("int $0x80" : "+a"(number_32) : "b"(0));
#endif
}

void _start(void)
{
	work(400);
	system_call(39, 20); // getpid
	work(100);
	system_call(231, 252); // exit_group
}
#endif
