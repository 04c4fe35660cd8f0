// Runs more code than the translator's cache holds, while one thread works, one waits deep in
// calls, and signals come. It prints the instructions of that code, how often its memory shrank, as
// it does when the cache is emptied, and how many steps the worker took.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#define PARTS 80
#define BRANCHES 50000
#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

// Each part has that many `jrcxz` to the next instruction, and a `ret`.
extern const char sprawl[PARTS][2 * BRANCHES + 1];
__asm__(".text; .type sprawl, @function; sprawl: .rept " NUMBER(
	PARTS) "\n"
	       ".fill " NUMBER(BRANCHES) ", 2, 0xe3; ret\n"
					 ".endr; .size sprawl, . - sprawl");

static volatile int is_done;
static long steps;
static int ends[2];

static void step(void)
{
	steps++;
	for (int i = 0; i < 20; i++)
		__builtin_ia32_pause();
}

static void *work(void *unused)
{
	while (!is_done)
		step();
	return NULL;
}

static void *descend(void *depth)
{
	return depth ? descend(depth - 1) + 1 : (void *)read(ends[0], &(char){ 0 }, 1);
}

static void on_alarm(int signal)
{
}

static long own_pages(void)
{
	long resident, shared;
	FILE *file = fopen("/proc/self/statm", "r");
	fscanf(file, "%*d %ld %ld", &resident, &shared);
	fclose(file);
	return resident - shared;
}

int main(void)
{
	pthread_t worker, waiter;
	pipe(ends);
	pthread_create(&worker, NULL, work, NULL);
	pthread_create(&waiter, NULL, descend, (void *)20);
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
	int shrinkings = 0;
	for (long i = 0, before = 0; i < PARTS; i++) {
		((void (*)(int, int, int, long rcx))sprawl[i])(0, 0, 0, 1);
		long now = own_pages();
		shrinkings += now < before / 2;
		before = now;
	}
	void *climbed;
	is_done = write(ends[1], "x", 1);
	pthread_join(worker, NULL);
	pthread_join(waiter, &climbed);
	printf("%d %d %ld\n", PARTS * (BRANCHES + 1), shrinkings, steps);
	return climbed != (void *)21;
}
