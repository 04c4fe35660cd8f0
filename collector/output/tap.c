#include "collector/output/tap.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

// The kernel refuses more.
#define MAX_IOVECS 1024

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
	uint64_t next_iovec, iovecs_left;
};

static bool take_iovec(struct scattered *bytes)
{
	size_t word = word_bytes(bytes->tap);
	uint64_t length;
	if (!bytes->iovecs_left ||
	    !peek_number(bytes->tap, bytes->next_iovec, word, &bytes->address) ||
	    !peek_number(bytes->tap, bytes->next_iovec + word, word, &length))
		return false;
	bytes->next_iovec += 2 * word;
	bytes->iovecs_left--;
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

static struct scattered find_bytes(const struct td_tap *tap, const struct td_tapped_call *call)
{
	const uint64_t *arguments = call->arguments;
	if (call->shape == BUFFER)
		return (struct scattered){ tap, arguments[1], .end = arguments[2] };
	struct scattered bytes = { tap, .next_iovec = arguments[1], .iovecs_left = arguments[2] };
	if (call->shape == MESSAGE) {
		// In a msghdr, these two follow the address and its length.
		size_t word = word_bytes(tap);
		peek_number(tap, arguments[1] + 2 * word, word, &bytes.next_iovec);
		peek_number(tap, arguments[1] + 3 * word, word, &bytes.iovecs_left);
	}
	bytes.iovecs_left = TD_MIN(bytes.iovecs_left, MAX_IOVECS);
	return bytes;
}

static uint32_t size_of(struct scattered bytes)
{
	while (take_iovec(&bytes))
		continue;
	return (uint32_t)TD_MIN(bytes.end, INT32_MAX);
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

static const struct writing_call *find_call(const struct td_tap *tap, long number)
{
	for (size_t i = 0; number >= 0 && i < TD_COUNT(calls); i++)
		if (number == (tap->is_32_bit ? calls[i].i386 : calls[i].x86_64))
			return &calls[i];
	return NULL;
}

struct td_tapped_call td_tap_begin(const struct td_tap *tap, long number, const uint64_t *arguments)
{
	const struct td_stream_identity *streams = tap->log->streams;
	const struct writing_call *known = find_call(tap, number);
	if (!known || (!streams[0].is_wanted && !streams[1].is_wanted))
		return (struct td_tapped_call){ 0 };
	struct td_tapped_call call = { .shape = known->shape,
				       .arguments = { arguments[0], arguments[1], arguments[2] } };
	call.write.stream =
		stream_of(tap, (int)arguments[call.shape == SPLICE ? 2 : call.shape == TEE]);
	if (!call.write.stream)
		return call;
	tap->sign(tap->thread, &call.write);
	if (call.shape <= MESSAGE) {
		struct scattered bytes = find_bytes(tap, &call);
		call.write.size = size_of(bytes);
		call.intent = td_output_log_intend(tap->log, call.write, read_scattered, &bytes);
	}
	return call;
}

void td_tap_end(const struct td_tap *tap, const struct td_tapped_call *call, long result)
{
	td_write_intent_end(call->intent);
	if (!call->write.stream || result <= 0)
		return;
	struct td_logged_write write = call->write;
	write.size = (uint32_t)result;
	const uint64_t *arguments = call->arguments;
	if (call->shape <= MESSAGE) {
		struct scattered bytes = find_bytes(tap, call);
		td_output_log_add(tap->log, write, read_scattered, &bytes);
	} else if (call->shape == SPLICE || call->shape == TEE) {
		add_copy(tap, write, (int)arguments[0], call->shape == SPLICE ? arguments[1] : 0,
			 sizeof(uint64_t));
	} else {
		add_copy(tap, write, (int)arguments[1], arguments[2],
			 call->shape == SENDFILE ? word_bytes(tap) : sizeof(uint64_t));
	}
}
