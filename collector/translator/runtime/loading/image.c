#include "collector/translator/runtime/loading/image.h"

#include <sys/mman.h>

static bool read_exactly(int fd, void *ret, size_t size, uint64_t offset)
{
	return td_sys(SYS_pread64, fd, ret, size, offset) == (long)size;
}

bool td_image_read(int fd, struct td_elf_image *ret)
{
	const Elf64_Ehdr *header = &ret->header;
	if (!read_exactly(fd, &ret->header, sizeof(*header), 0) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
	    (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
	    header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > TD_MAX_SEGMENTS ||
	    !read_exactly(fd, ret->segments, header->e_phnum * sizeof(Elf64_Phdr), header->e_phoff))
		return false;
	ret->start = UINT64_MAX;
	ret->end = ret->bias = 0;
	td_each_segment (segment, ret) {
		if (segment->p_type != PT_LOAD)
			continue;
		ret->start = TD_MIN(ret->start, segment->p_vaddr & -TD_PAGE);
		ret->end =
			TD_MAX(ret->end, td_round_up(segment->p_vaddr + segment->p_memsz, TD_PAGE));
	}
	return ret->start < ret->end;
}

const Elf64_Phdr *td_image_segment(const struct td_elf_image *image, uint32_t type)
{
	td_each_segment (segment, image)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

bool td_image_interpreter(int fd, const struct td_elf_image *image, char *ret)
{
	const Elf64_Phdr *segment = td_image_segment(image, PT_INTERP);
	*ret = '\0';
	return !segment || (segment->p_filesz > 1 && segment->p_filesz <= PATH_MAX &&
			    read_exactly(fd, ret, segment->p_filesz, segment->p_offset) &&
			    !ret[segment->p_filesz - 1]);
}

int td_segment_protection(const Elf64_Phdr *segment)
{
	// Code must be readable, to be translated.
	return (segment->p_flags & (PF_R | PF_X) ? PROT_READ : 0) |
	       (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool map_segment(int fd, const Elf64_Phdr *segment, uint64_t bias)
{
	uint64_t address = bias + segment->p_vaddr, start = address & -TD_PAGE;
	uint64_t file_end = address + segment->p_filesz, end = address + segment->p_memsz;
	uint64_t zeroes = segment->p_filesz ? td_round_up(file_end, TD_PAGE) : start;
	int protection = td_segment_protection(segment), flags = MAP_PRIVATE | MAP_FIXED;
	if (segment->p_filesz &&
	    td_is_errno(td_sys(SYS_mmap, start, zeroes - start, protection, flags, fd,
			       segment->p_offset - (address - start))))
		return false;
	if (segment->p_filesz && end > file_end && protection & PROT_WRITE)
		td_fill_bytes(td_pointer(file_end), 0, zeroes - file_end);
	return end <= zeroes || !td_is_errno(td_sys(SYS_mmap, zeroes, end - zeroes, protection,
						    flags | MAP_ANONYMOUS, -1));
}

// Finds room for all the segments. It stays free, as there is only one thread yet.
static bool place(uint64_t wish, struct td_elf_image *image)
{
	bool is_fixed = image->header.e_type == ET_EXEC;
	uint64_t alignment = TD_PAGE;
	td_each_segment (segment, image)
		if (!is_fixed && segment->p_type == PT_LOAD &&
		    !(segment->p_align & (segment->p_align - 1)))
			alignment = TD_MAX(alignment, segment->p_align);
	uint64_t size = image->end - image->start + alignment - TD_PAGE;
	long address = td_sys(SYS_mmap, is_fixed ? image->start : wish, size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	if (td_is_errno(address))
		return false;
	td_sys(SYS_munmap, address, size);
	image->bias = td_round_up((uint64_t)address, alignment) - image->start;
	return !is_fixed || !image->bias;
}

bool td_image_map(int fd, uint64_t wish, struct td_elf_image *image)
{
	if (!place(wish, image))
		return false;
	td_each_segment (segment, image)
		if (segment->p_type == PT_LOAD && !map_segment(fd, segment, image->bias))
			return false;
	return true;
}
