// Writes to its standard streams in the way that its first argument names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static void say(int fd, const char *text)
{
	if (write(fd, text, strlen(text)) < 0)
		exit(9);
}

static void first(void)
{
	say(1, "one\n");
}

static void *second(void *unused)
{
	say(2, "two\n");
	return unused;
}

static void third(void)
{
	say(1, "three\n");
}

static void from_everywhere(void)
{
	first();
	pthread_t thread;
	pthread_create(&thread, NULL, second, NULL);
	pthread_join(thread, NULL);
	for (volatile int i = 0; i < 300000; i++)
		continue;
	third();
}

static void by_every_call(const char *path)
{
	writev(1, (struct iovec[]){ { "ve", 2 }, { "", 0 }, { "ctor\n", 5 } }, 3);
	say(dup(1), "copy\n");
	say(open("/dev/null", O_WRONLY), "elsewhere\n");
	say(open("/dev/stdout", O_WRONLY), "reopened\n");
	int file = open(path, O_RDONLY), ends[2];
	sendfile(1, file, NULL, 5);
	splice(file, &(loff_t){ 5 }, 1, NULL, 6, 0);
	pipe(ends);
	say(ends[1], "gone\n");
	splice(ends[0], NULL, 1, NULL, 5, 0);
}

static void bit_by_bit(const char *text)
{
	for (; *text; text++) {
		write(1, text, 1);
		say(2, ".");
	}
}

static void describe(int fd)
{
	struct stat st;
	struct winsize size = { 0 };
	fstat(fd, &st);
	ioctl(fd, TIOCGWINSZ, &size);
	dprintf(1, "%lu %x %d %d\n", (unsigned long)st.st_ino, fcntl(fd, F_GETFL) & 0x7fff,
		isatty(fd), size.ws_col);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "threads"))
		from_everywhere();
	if (!strcmp(argv[1], "calls"))
		by_every_call(argv[2]);
	if (!strcmp(argv[1], "bits"))
		bit_by_bit(getenv("TEXT"));
	if (!strcmp(argv[1], "describe"))
		describe(1), describe(2);
	if (!strcmp(argv[1], "lines"))
		for (int i = 0; i < atoi(argv[2]); i++)
			printf("%07d\n", i);
	if (!strcmp(argv[1], "odd"))
		say(1, "caf\xc3"), say(1, "\xa9\n"), write(1, "<b>\0\xff\n", 6);
	if (!strcmp(argv[1], "hang"))
		for (first();;)
			pause();
	return 0;
}
