// A loop of every kind of branch, under a hail of signals. It changes no general register and no
// flag, and counts its instructions, so the handler knows what each context must be. The handler
// often gives the registers, the flags and the red zone new values.
//
// Usage: gauntlet SIGNALS [altstack|nested]. It prints how many instructions the loop ran.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#ifndef SECTION
#define SECTION ".text"
#endif
#define FLAGS 0xcd5 // the arithmetic ones, and the direction
#define PUSHED_WORDS 4
#define RED_ZONE_WORDS 16

// For each instruction, how many came before it in the round, and how many were ticks.
struct place {
	uint64_t address, ordinal, ticks, depth;
};

extern const struct place places[], places_end[], whole_round;
extern const char gauntlet[], moves[], moves_end[];

__asm__(".data; .balign 16; one: .quad 1, 0; word: .quad 0\n"
	".section .data.places, \"aw\"; places:\n" SECTION "\n"
	"ordinal = 0; ticks = 0; depth = 0\n"
	".macro I text:vararg\n"
	"	.pushsection .data.places; .quad 9f, ordinal, ticks, depth; .popsection\n"
	"9:	\\text\n"
	"	ordinal = ordinal + 1\n"
	".endm\n"
	".macro TICK\n I paddq one(%rip), %xmm0\n ticks = ticks + 1\n .endm\n"
	".macro POINTER name, to\n .pushsection .data\n \\name: .quad \\to\n .popsection\n .endm\n"
	// Both ways take two instructions.
	".macro FORK jump\n"
	"	I \\jump 1f\n I jmp 2f\n ordinal = ordinal - 1\n 1: I nop\n 2: TICK\n"
	".endm\n"
	// The callee lies in line, so that the places stay in order.
	".macro CALLING how\n"
	"	I call \\how\n ordinal = ordinal + 3; ticks = ticks + 1\n"
	"	I jmp 2f\n ordinal = ordinal - 4; ticks = ticks - 1\n"
	"	depth = depth + 1\n 1: TICK\n I nop\n I ret\n depth = depth - 1\n"
	"	ordinal = ordinal + 1\n 2:\n"
	".endm\n"
	".type gauntlet, @function; gauntlet:\n"
	"TICK\n"
	".irp jump, jo, jb, jz, jbe, js, jp, jl, jle, jrcxz\n FORK \\jump\n .endr\n"
	"CALLING 1f\n"
	"POINTER callee, 1f\n CALLING *callee(%rip)\n"
	"POINTER target, 1f\n I jmp *target(%rip)\n ud2\n 1: TICK\n"
	"moves:\n.irp r, r10, r11, rax, rcx\n"
	"	I mov %\\r, word(%rip)\n I xchg %\\r, word(%rip)\n I lea (%\\r), %\\r\n"
	".endr\n"
	"I push %r10\n depth = 1\n I popq word(%rip)\n depth = 0\n"
	"I pushq word(%rip)\n depth = 1\n I pop %r10\n depth = 0\n moves_end:\n"
	// A return that no call foretold, and a call that never returns.
	"POINTER stray, 1f\n I pushq stray(%rip)\n depth = 1\n I ret\n depth = 0\n 1: TICK\n"
	"I call 1f\n ud2\n depth = 1\n 1: I lea 8(%rsp), %rsp\n depth = 0\n"
#ifdef STEPPED // this takes longer than all the rest, so it draws most signals
	"POINTER far, 1f\n I push %r11\n depth = 1\n I pushq far(%rip)\n depth = 2\n I ret $8\n"
	"depth = 0\n 1: TICK\n"
#endif
	"I jmp gauntlet\n"
	".size gauntlet, . - gauntlet\n"
	".section .data.places; places_end: whole_round: .quad 0, ordinal, ticks, 0\n.text");

static uint64_t stack[1 << 14], *const top = stack + (1 << 14) - 8;
static greg_t registers[REG_RSP], flags;
static uint64_t red_zone;
static long signals_left;
static timer_t timers[2];
static int is_nested;

static void expect(const char *what, uint64_t got, uint64_t wanted, const greg_t *context)
{
	if (got == wanted)
		return;
	printf("%s is %#lx, not %#lx, at gauntlet+%#llx\n", what, got, wanted,
	       context[REG_RIP] - (greg_t)gauntlet);
	exit(1);
}

static uint64_t noise(void)
{
	return (uint64_t)random() << 40 ^ (uint64_t)random() << 20 ^ random();
}

static void arm(timer_t timer, long least_ns)
{
	timer_settime(timer, 0,
		      &(struct itimerspec){ .it_value.tv_nsec = least_ns + random() % 30000 },
		      NULL);
}

static void shuffle(greg_t *context)
{
	for (int i = 0; i < REG_RSP; i++)
		context[i] = registers[i] = random() % 4 ? noise() : 0;
	flags = random() & FLAGS;
	context[REG_EFL] = (context[REG_EFL] & ~FLAGS) | flags;
	red_zone = noise();
	for (int i = PUSHED_WORDS; i <= RED_ZONE_WORDS; i++)
		top[-i] = red_zone + i;
}

static void on_alarm(int signal, siginfo_t *info, void *argument)
{
	ucontext_t *whole = argument;
	greg_t *context = whole->uc_mcontext.gregs;
	uint64_t ticks;
	memcpy(&ticks, whole->uc_mcontext.fpregs->_xmm, sizeof(ticks));

	const struct place *place = places;
	while (place < places_end && place->address != context[REG_RIP])
		place++;
	expect("being in the loop", place < places_end, 1, context);
	expect("the count of ticks", ticks % whole_round.ticks, place->ticks % whole_round.ticks,
	       context);
	expect("rsp", context[REG_RSP], (uint64_t)(top - place->depth), context);
	expect("the flags", context[REG_EFL] & ~0x10000, flags | 0x202, context);
	for (int i = 0; i < REG_RSP; i++)
		expect("a register", context[i], registers[i], context);
	for (int i = PUSHED_WORDS; i <= RED_ZONE_WORDS; i++)
		expect("the red zone", top[-i], red_zone + i, context);

	if (--signals_left <= 0) {
		uint64_t rounds = (ticks - place->ticks) / whole_round.ticks;
		printf("%lu\n", rounds * whole_round.ordinal + place->ordinal);
		exit(0);
	}
	// Among the moves, a register's value may be on its way through memory.
	if (random() % 2 &&
	    (place->address < (uint64_t)moves || place->address >= (uint64_t)moves_end))
		shuffle(context);
	arm(timers[0], 1000);
	if (is_nested)
		arm(timers[1], 1);
}

static void on_other(int signal)
{
	for (volatile int i = 0; i < 20; i++)
		;
}

// It enters the loop by editing its context.
static void on_start(int signal, siginfo_t *info, void *argument)
{
	ucontext_t *whole = argument;
	shuffle(whole->uc_mcontext.gregs);
	whole->uc_mcontext.gregs[REG_RIP] = (greg_t)gauntlet;
	whole->uc_mcontext.gregs[REG_RSP] = (greg_t)top;
	memset(whole->uc_mcontext.fpregs->_xmm, 0, 16);
	arm(timers[0], 1000);
}

static void handle(int signal, void *handler, int blocked)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigaddset(&action.sa_mask, blocked);
	sigaction(signal, &action, NULL);
}

int main(int argc, char **argv)
{
	static char alternate[1 << 16];
	signals_left = atol(argv[1]);
	is_nested = argc > 2 && !strcmp(argv[2], "nested");
	if (argc > 2 && !strcmp(argv[2], "altstack"))
		sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	handle(SIGALRM, on_alarm, SIGALRM);
	handle(SIGUSR1, on_start, SIGALRM);
	handle(SIGVTALRM, on_other, SIGALRM);
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = SIGALRM }, &timers[0]);
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_signo = SIGVTALRM }, &timers[1]);
	raise(SIGUSR1);
	return 2;
}
