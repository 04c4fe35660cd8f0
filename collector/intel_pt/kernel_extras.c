#include "collector/intel_pt/kernel_extras.h"

#include <stdbool.h>
#include <unistd.h>

#define PAGE_BYTES 4096UL
// kallsyms gives no sizes. Code reaches to the first page that holds none, but no further than
// this.
#define MAX_PIECE_BYTES (1UL << 20)
#define INT3 0xcc

static const Elf64_Phdr *segment_at(const struct td_kcore *kcore, uint64_t address)
{
	td_vec_each (segment, &kcore->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

// Reads only in the modules' area, where all such code lies. The segment of the text also has what
// was freed after the boot, and may now hold anyone's data.
static bool peek(const struct td_kcore *kcore, uint64_t address, void *to, size_t size)
{
	const Elf64_Phdr *segment = address > kcore->etext ? segment_at(kcore, address) : NULL;
	return segment && kcore->stext - segment->p_vaddr >= segment->p_filesz &&
	       pread(kcore->fd, to, size,
		     (off_t)(segment->p_offset + (address - segment->p_vaddr))) == (ssize_t)size;
}

// How many bytes from `address` on the image lacks, up to `most`.
static uint64_t lacking_bytes(const struct td_elf_writer *image, uint64_t address, uint64_t most)
{
	td_vec_each (code, &image->code) {
		if (address - code->address < code->size)
			return 0;
		if (code->address > address)
			most = TD_MIN(most, code->address - address);
	}
	return most;
}

// What is not mapped reads as zeroes, and what is free is filled with int3.
static bool holds_code(const struct td_kcore *kcore, uint64_t address, size_t size)
{
	uint8_t bytes[PAGE_BYTES];
	return peek(kcore, address, bytes, size) &&
	       ((bytes[0] && bytes[0] != INT3) || memcmp(bytes, bytes + 1, size - 1) != 0);
}

static struct td_error *copy_from(const struct td_kcore *kcore, uint64_t address, uint64_t most,
				  struct td_elf_writer *image)
{
	most = lacking_bytes(image, address, most);
	uint64_t size = 0;
	while (size < most) {
		size_t part = TD_MIN(most - size, PAGE_BYTES - (address + size) % PAGE_BYTES);
		if (!holds_code(kcore, address + size, part))
			break;
		size += part;
	}
	return size ? td_kcore_copy(kcore, address, size, image) : NULL;
}

// `jmp *%reg; int3`
static bool is_thunk(const struct td_kcore *kcore, uint64_t address)
{
	uint8_t bytes[4];
	if (!peek(kcore, address, bytes, sizeof(bytes)))
		return false;
	const uint8_t *jump = bytes + (bytes[0] == 0x41);
	return jump[0] == 0xff && (jump[1] & 0xf8) == 0xe0 && jump[2] == INT3;
}

// Thunks have no symbols, so they are found by the calls and jumps that lead there. Bytes that only
// look like one lead to no thunk.
static struct td_error *copy_thunks(const struct td_kcore *kcore, struct td_written_code code,
				    struct td_elf_writer *image)
{
	for (uint64_t at = 0; at + 5 <= code.size; at++) {
		const uint8_t *opcode = code.bytes + at;
		bool is_conditional = at && opcode[-1] == 0x0f && (*opcode & 0xf0) == 0x80;
		if (*opcode != 0xe8 && *opcode != 0xe9 && !is_conditional)
			continue;
		int32_t distance;
		memcpy(&distance, opcode + 1, sizeof(distance));
		uint64_t target = code.address + at + 5 + (uint64_t)distance;
		if (target <= kcore->etext || !lacking_bytes(image, target, 1) ||
		    !is_thunk(kcore, target))
			continue;
		// Its page has only thunks, but the size given for a module may reach into it.
		uint64_t start = target - target % PAGE_BYTES;
		if (lacking_bytes(image, start, PAGE_BYTES) <= target - start)
			start = target;
		TD_TRY(copy_from(kcore, start, PAGE_BYTES - start % PAGE_BYTES, image));
	}
	return NULL;
}

struct td_error *td_kernel_extras_copy(const struct td_kcore *kcore, struct td_elf_writer *image)
{
	td_vec_each (function, &kcore->functions)
		if (function->address > kcore->etext)
			TD_TRY(copy_from(kcore, function->address, MAX_PIECE_BYTES, image));
	for (size_t i = 0, count = image->code.count; i < count; i++)
		TD_TRY(copy_thunks(kcore, image->code.items[i], image));
	return NULL;
}
