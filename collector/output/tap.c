#include "collector/output/tap.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

enum shape {
	BUFFER,	 // the second argument is the bytes' address
	VECTOR,	 // or that of their iovecs
	MESSAGE, // or that of a msghdr
	// They come from another descriptor, and perhaps from an offset that an argument points to.
	SENDFILE,   // to, from, offset
	SENDFILE64, // the same, with 64 bits of offset in any program
	SPLICE,	    // from, offset, to
	TEE,	    // from, to
};

static const struct writing_call {
	short x86_64, i386; // -1 if there is none
	enum shape shape;
} calls[] = {
	{ SYS_write, 4, BUFFER },	 { SYS_writev, 146, VECTOR },
	{ SYS_pwrite64, 181, BUFFER },	 { SYS_pwritev, 334, VECTOR },
	{ SYS_pwritev2, 379, VECTOR },	 { SYS_vmsplice, 316, VECTOR },
	{ SYS_sendto, 369, BUFFER },	 { SYS_sendmsg, 370, MESSAGE },
	{ SYS_sendfile, 187, SENDFILE }, { -1, 239, SENDFILE64 },
	{ SYS_splice, 313, SPLICE },	 { SYS_copy_file_range, 377, SPLICE },
	{ SYS_tee, 315, TEE },
};

static size_t word_bytes(const struct td_tap *tap)
{
	return tap->is_32_bit ? 4 : 8;
}

static bool peek_number(const struct td_tap *tap, uint64_t address, size_t size, uint64_t *ret)
{
	*ret = 0;
	return tap->peek(address, ret, size);
}

// An enum td_output_stream, or 0. Where both lead to one place, only the number tells them apart.
static uint32_t stream_of(const struct td_tap *tap, int fd)
{
	struct stat st;
	if (tap->call(SYS_fstat, fd, (long)&st, 0, 0) < 0)
		return 0;
	uint32_t streams = 0;
	for (uint32_t number = STDOUT_FILENO; number <= STDERR_FILENO; number++) {
		const struct td_stream_identity *known = &tap->log->streams[number - 1];
		if (known->is_wanted && known->device == st.st_dev && known->inode == st.st_ino &&
		    (!known->is_marked || tap->call(SYS_fcntl, fd, F_GETSIG, 0, 0) == number))
			streams |= number;
	}
	bool is_standard = fd == STDOUT_FILENO || fd == STDERR_FILENO;
	return is_standard && streams & (uint32_t)fd ? (uint32_t)fd : streams;
}

// In the program's memory.
struct scattered {
	const struct td_tap *tap;
	uint64_t address, start, end; // of the current buffer, and its place in the write
	uint64_t next_iovec;
};

static bool take_iovec(struct scattered *bytes)
{
	size_t word = word_bytes(bytes->tap);
	uint64_t length;
	if (!peek_number(bytes->tap, bytes->next_iovec, word, &bytes->address) ||
	    !peek_number(bytes->tap, bytes->next_iovec + word, word, &length))
		return false;
	bytes->next_iovec += 2 * word;
	bytes->start = bytes->end;
	bytes->end += length;
	return true;
}

static bool read_scattered(void *context, uint32_t offset, void *to, size_t size)
{
	struct scattered *bytes = context;
	for (size_t done = 0; done < size;) {
		uint64_t at = offset + done;
		while (at >= bytes->end)
			if (!take_iovec(bytes))
				return false;
		size_t part = TD_MIN(size - done, bytes->end - at);
		if (!bytes->tap->peek(bytes->address + at - bytes->start, (char *)to + done, part))
			return false;
		done += part;
	}
	return true;
}

static void add_memory(const struct td_tap *tap, struct td_logged_write write, enum shape shape,
		       uint64_t address)
{
	struct scattered bytes = { tap, address, .end = shape == BUFFER ? write.size : 0 };
	if (shape == VECTOR)
		bytes.next_iovec = address;
	// In a msghdr, msg_iov follows the address and its length.
	if (shape == MESSAGE)
		peek_number(tap, address + 2 * word_bytes(tap), word_bytes(tap), &bytes.next_iovec);
	td_output_log_add(tap->log, write, read_scattered, &bytes);
}

struct file_range {
	const struct td_tap *tap;
	int fd;
	long start; // negative if the bytes cannot be read again
};

static bool read_file(void *context, uint32_t offset, void *to, size_t size)
{
	const struct file_range *range = context;
	return range->tap->call(SYS_pread64, range->fd, (long)to, (long)size,
				range->start + offset) == (long)size;
}

// The call has moved the offset past the bytes. Those from a pipe or a device are gone.
static void add_copy(const struct td_tap *tap, struct td_logged_write write, int fd,
		     uint64_t offset_address, size_t offset_bytes)
{
	struct stat st;
	uint64_t end = 0;
	if (tap->call(SYS_fstat, fd, (long)&st, 0, 0) >= 0 && S_ISREG(st.st_mode)) {
		if (offset_address)
			peek_number(tap, offset_address, offset_bytes, &end);
		else
			end = (uint64_t)tap->call(SYS_lseek, fd, 0, SEEK_CUR, 0);
	}
	struct file_range range = { tap, fd, (long)(end - write.size) };
	td_output_log_add(tap->log, write, range.start < 0 ? NULL : read_file, &range);
}

static void add_call(const struct td_tap *tap, enum shape shape, const uint64_t *arguments,
		     uint32_t size)
{
	int fd = (int)arguments[shape == SPLICE ? 2 : shape == TEE];
	struct td_logged_write write = { .size = size, .stream = stream_of(tap, fd) };
	if (!write.stream)
		return;
	tap->sign(tap->thread, &write);
	if (shape == SENDFILE || shape == SENDFILE64)
		add_copy(tap, write, (int)arguments[1], arguments[2],
			 shape == SENDFILE ? word_bytes(tap) : sizeof(uint64_t));
	else if (shape == SPLICE || shape == TEE)
		add_copy(tap, write, (int)arguments[0], shape == SPLICE ? arguments[1] : 0,
			 sizeof(uint64_t));
	else
		add_memory(tap, write, shape, arguments[1]);
}

void td_tap_call(const struct td_tap *tap, long number, const uint64_t *arguments, long result)
{
	const struct td_stream_identity *streams = tap->log->streams;
	if (result <= 0 || number < 0 || (!streams[0].is_wanted && !streams[1].is_wanted))
		return;
	for (const struct writing_call *call = calls; call < calls + TD_COUNT(calls); call++)
		if (number == (tap->is_32_bit ? call->i386 : call->x86_64))
			add_call(tap, call->shape, arguments, (uint32_t)result);
}
