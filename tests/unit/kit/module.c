#include "tests/unit/kit/module.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "trace/symbols/scan.h"

struct td_elf *open_fixture(const char *name)
{
	TD_AUTO_FREE char *path = td_format("%s/%s", FIXTURE_FOLDER, name);
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_true(fd >= 0);
	struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	return elf;
}

struct marker find_marker(const struct td_elf *elf, char letter)
{
	assert_int_equal(elf->segment_count, 1);
	const uint8_t *code = elf->bytes.data + elf->segments->file_offset;
	const uint8_t start[] = { 0x0f, 0x1f, 0x80, 0x7d, (uint8_t)letter };
	const uint8_t *found = memmem(code, elf->segments->size, start, sizeof(start));
	if (!found)
		fail_msg("there is no marker '%c'", letter);

	struct marker marker = { elf->segments->address + (uint64_t)(found - code) };
	struct td_scan rest = { found + sizeof(start), found + sizeof(start) + 7 };
	marker.line = (uint32_t)td_scan_unsigned(&rest, 2);
	td_scan_byte(&rest); // the opcode of the call
	marker.call_target = marker.address + (uint64_t)(rest.end - found) +
			     (uint64_t)(int32_t)td_scan_unsigned(&rest, 4);
	return marker;
}

struct td_writer copy_of(const struct td_elf *elf)
{
	struct td_writer copy = { 0 };
	td_write(&copy, elf->bytes.data, elf->bytes.size);
	assert_ok(td_writer_finish(&copy));
	return copy;
}

struct td_error *open_copy(const struct td_writer *copy, struct td_elf **ret)
{
	TD_AUTO_CLOSE int fd = memfd_create("module", MFD_CLOEXEC);
	assert_ok(td_write_all(fd, copy->data, copy->size));
	return td_elf_open(fd, ret);
}
