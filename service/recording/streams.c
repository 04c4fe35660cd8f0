#include "service/recording/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

off_t td_input_position(void)
{
	struct stat st;
	return fstat(STDIN_FILENO, &st) == 0 && S_ISREG(st.st_mode) ?
		       lseek(STDIN_FILENO, 0, SEEK_CUR) :
		       -1;
}

// The file is opened afresh, so that its other readers keep their position.
static int open_stand_in(int number, off_t position)
{
	if (number != STDIN_FILENO || position < 0)
		return open("/dev/null", O_RDWR | O_CLOEXEC);
	TD_AUTO_CLOSE int fd = open("/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
	return fd < 0 || lseek(fd, position, SEEK_SET) < 0 ? -1 : td_take_fd(&fd);
}

struct td_error *td_streams_replace(struct td_streams *streams, off_t position, bool mutes)
{
	*streams = (struct td_streams){ { -1, -1, -1 } };
	for (int number = 0; number < (int)TD_COUNT(streams->saved); number++) {
		// One that closes at an exec is a file of our own, in the place of a closed stream.
		if (fcntl(number, F_GETFD) != 0 || !(mutes || (!number && position >= 0)))
			continue;
		streams->saved[number] = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		TD_AUTO_CLOSE int fd = open_stand_in(number, position);
		if (streams->saved[number] < 0 || fd < 0 || dup2(fd, number) < 0)
			return td_error_os("cannot open a standard stream for another run");
	}
	return NULL;
}

void td_streams_restore(struct td_streams *streams)
{
	for (int number = 0; number < (int)TD_COUNT(streams->saved); number++) {
		if (streams->saved[number] >= 0)
			dup2(streams->saved[number], number);
		td_closep(&streams->saved[number]);
	}
}
