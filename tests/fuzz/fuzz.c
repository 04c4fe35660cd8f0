// libFuzzer's entry points. A target starts in an empty folder, and may write there.
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_judge(struct td_error *err)
{
	if (err && err->code == TD_INTERNAL) {
		fprintf(stderr, "finding: %s\n", err->message);
		abort();
	}
	td_error_free(err);
}

struct td_error *fuzz_must(struct td_error *err)
{
	TD_CLEANUP(td_error_freep) struct td_error *cause = err;
	return cause ? td_error_new(TD_INTERNAL, "%s (%s)", cause->message,
				    cause->fault_count ? cause->faults->pointer : "no faults") :
		       NULL;
}

struct td_error *fuzz_file(struct td_bytes bytes, int *ret_fd)
{
	TD_AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	TD_TRY(td_write_all(fd, bytes.data, bytes.size));
	FUZZ_CHECK(lseek(fd, 0, SEEK_SET) == 0);
	*ret_fd = td_take_fd(&fd);
	return NULL;
}

struct td_error *fuzz_open_fixture(const char *name, int *ret_fd)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/%s", FIXTURE_FOLDER, name));
	*ret_fd = open(path, O_RDONLY | O_CLOEXEC);
	return *ret_fd < 0 ? td_error_os("cannot open %s", path) : NULL;
}

static struct td_error *save_seed(const char *folder, uint64_t number)
{
	TD_AUTO_WRITER struct td_writer seed = { 0 };
	TD_TRY(fuzz_seed(number, &seed));
	TD_TRY(td_writer_finish(&seed));
	TD_TRY(td_error_wrap(fuzz_one(fuzz_written(&seed)), "seed %lu", number));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/seed-%lu", folder, number));
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return td_write_all(fd, seed.data, seed.size);
}

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	const char *folder = getenv("FUZZ_SEED_FOLDER");
	for (uint64_t number = 0; folder && number < FUZZ_SEEDS; number++)
		fuzz_judge(fuzz_must(save_seed(folder, number)));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_judge(fuzz_one((struct td_bytes){ data, size }));
	return 0;
}

struct td_error *fuzz_copy_fixture(const char *name, struct td_writer *out)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_TRY(fuzz_open_fixture(name, &fd));
	TD_TRY(td_file_map(fd, &file));
	td_write(out, file.data, file.size);
	return NULL;
}
