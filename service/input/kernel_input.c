#include "service/input/kernel_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "service/input/folder.h"
#include "trace/kernel/dump/recorder.h"
#include "trace/kernel/export.h"
#include "trace/kernel/flight/folder.h"

// The payload becomes an empty file, which `out` writes.
static struct td_error *begin_archive(struct td_input *input, struct td_writer *out)
{
	TD_TRY(td_scratch_new(&input->scratch));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/XXXXXX", input->scratch));
	td_closep(&input->payload.fd);
	input->payload.fd = mkostemp(path, O_CLOEXEC);
	if (input->payload.fd < 0)
		return td_error_os("cannot create a file in %s", input->scratch);
	*out = (struct td_writer){ .sink = td_sink_fd, .context = &input->payload.fd };
	return NULL;
}

static struct td_error *end_archive(struct td_input *input, struct td_writer *out)
{
	TD_TRY(td_writer_finish(out));
	if (lseek(input->payload.fd, 0, SEEK_SET) < 0)
		return td_error_os("cannot read a file in %s", input->scratch);
	return NULL;
}

uint64_t td_input_dump_bytes(const struct td_input *input)
{
	uint8_t head[TD_DUMP_PAGE_SIZE];
	ssize_t size = pread(input->payload.fd, head, sizeof(head), 0);
	struct stat status;
	if (size <= 0 || !td_dump_recognise((struct td_bytes){ head, (size_t)size }) ||
	    fstat(input->payload.fd, &status) < 0)
		return 0;
	return (uint64_t)status.st_size;
}

static struct td_error *load_types(struct td_dump *dump, const char *vmlinux)
{
	TD_AUTO_CLOSE int fd = vmlinux ? open(vmlinux, O_RDONLY | O_CLOEXEC) : -1;
	if (vmlinux && fd < 0)
		return td_error_os("cannot read '%s'", vmlinux);
	struct td_error *err = td_dump_load(dump, fd);
	if (err && err->code == TD_NOT_FOUND && !vmlinux)
		return td_error_wrap(
			err, "--extract needs the kernel's debug information, as --vmlinux FILE");
	return err;
}

static bool has_buffers(const struct td_flight *flight)
{
	td_vec_each (instance, &flight->instances)
		if (instance->cpus.count)
			return true;
	return false;
}

struct td_error *td_input_extract(struct td_input *input, const char *vmlinux, uint64_t *ret_bytes)
{
	if (!td_input_dump_bytes(input))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--extract takes a kernel dump, as a plain file: not a pipe or an archive. Unpack one that gzip, xz or zstd compressed");
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_TRY(td_dump_open(input->payload.fd, &dump));
	TD_TRY(load_types(dump, vmlinux));
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(td_dump_read_flight(dump, &flight));
	if (!has_buffers(&flight))
		return td_error_new(TD_INVALID, "the dump has no ftrace buffers to extract: %s",
				    td_dump_warning(dump, 0) ?: "tracing was never used");
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { 0 };
	TD_TRY(td_dump_read_crash(dump, &crash));

	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(begin_archive(input, &out));
	TD_TRY(td_flight_pack(&(struct td_folder_contents){ .flight = &flight,
							    .crash = &crash,
							    .has_metadata = true,
							    .has_symbols = true },
			      TD_TAR_ZST, &out));
	TD_TRY(end_archive(input, &out));
	for (size_t i = 0; td_dump_warning(dump, i); i++)
		TD_TRY(td_warn(&input->warnings, "incomplete-dump", "%s",
			       td_dump_warning(dump, i)));
	struct stat status;
	if (fstat(input->payload.fd, &status) < 0)
		return td_error_os("cannot read a file in %s", input->scratch);
	*ret_bytes = (uint64_t)status.st_size;
	return NULL;
}
