#include "collector/translator/runtime/loading/loader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "collector/translator/runtime/loading/image.h"
#include "collector/translator/runtime/syscalls/memory.h"

// Where Linux puts a position-independent program, and the heap of one that it has put elsewhere.
#define PROGRAM_BASE UINT64_C(0x555555554000)
// The vDSO lies as far below this as the kernel has moved things at random.
#define MAPPINGS_TOP UINT64_C(0x7ffff7fff000)
#define RANDOM_BITS 40

struct td_start_stack td_start_stack_read(uint64_t *base)
{
	struct td_start_stack stack = { base, (char **)base + 1, (char **)base + 2 + *base };
	char **end = stack.envp;
	while (*end)
		end++;
	stack.auxiliary = (uint64_t *)end + 1;
	return stack;
}

// The entry of a type, or the last one.
static uint64_t *find_auxiliary(const struct td_start_stack *stack, uint64_t type)
{
	uint64_t *entry = stack->auxiliary;
	while (*entry != AT_NULL && *entry != type)
		entry += 2;
	return entry;
}

uint64_t td_auxiliary_value(const struct td_start_stack *stack, uint64_t type)
{
	return find_auxiliary(stack, type)[1];
}

static void set_auxiliary(const struct td_start_stack *stack, uint64_t type, uint64_t value)
{
	uint64_t *entry = find_auxiliary(stack, type);
	if (*entry)
		entry[1] = value;
}

static bool map(struct td_guest_thread *thread, int fd, uint64_t wish, struct td_elf_image *image)
{
	if (!td_image_map(fd, wish, image))
		return false;
	td_each_segment (segment, image) {
		uint64_t address = image->bias + segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			td_memory_add(thread, address & -TD_PAGE,
				      td_round_up(address + segment->p_memsz, TD_PAGE),
				      td_segment_protection(segment), false, fd,
				      segment->p_offset & -TD_PAGE);
	}
	return true;
}

static bool map_interpreter(struct td_guest_thread *thread, const char *path,
			    const struct td_start_stack *stack)
{
	struct td_elf_image image;
	int fd = (int)td_sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
	bool is_mapped = td_image_read(fd, &image) && map(thread, fd, 0, &image);
	td_sys(SYS_close, fd);
	if (!is_mapped)
		return false;
	set_auxiliary(stack, AT_BASE, image.bias);
	thread->pc = image.bias + image.header.e_entry;
	return true;
}

static uint64_t headers_address(const struct td_elf_image *image)
{
	uint64_t offset = image->header.e_phoff;
	td_each_segment (segment, image)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz)
			return image->bias + segment->p_vaddr + offset - segment->p_offset;
	return image->bias;
}

static uint64_t end_of_strings(char **strings, uint64_t if_none)
{
	for (; *strings; strings++)
		if_none = (uintptr_t)*strings + strlen(*strings) + 1;
	return if_none;
}

// For /proc/self/auxv and stat. A kernel without checkpoint and restore refuses, and then those
// tell of the run-time.
static void tell_kernel(const struct td_elf_image *image, uint64_t heap,
			const struct td_start_stack *stack)
{
	uint64_t arguments = (uintptr_t)stack->argv[0];
	uint64_t environment = end_of_strings(stack->argv, arguments);
	struct prctl_mm_map map = {
		.start_code = image->bias + image->start,
		.end_code = image->bias + image->end,
		.start_data = image->bias + image->end,
		.end_data = image->bias + image->end,
		.start_brk = heap,
		.brk = heap,
		.start_stack = (uintptr_t)stack->base,
		.arg_start = arguments,
		.arg_end = environment,
		.env_start = environment,
		.env_end = end_of_strings(stack->envp, environment),
		.auxv = (__u64 *)stack->auxiliary,
		.auxv_size = (uint32_t)(find_auxiliary(stack, AT_NULL) + 2 - stack->auxiliary) * 8,
		.exe_fd = UINT32_MAX,
	};
	td_sys(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map));
}

static void allow_code_on_stack(const struct td_start_stack *stack)
{
	uint64_t page = (uintptr_t)stack->base & -TD_PAGE;
	if (!td_sys(SYS_mprotect, page, TD_PAGE,
		    PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN))
		td_memory_add_stack(page);
}

bool td_load_program(struct td_guest_thread *thread, int fd, const char *path,
		     const struct td_start_stack *stack)
{
	static char started_by[PATH_MAX];
	char interpreter[PATH_MAX];
	struct td_elf_image image;
	uint64_t moved = MAPPINGS_TOP - td_auxiliary_value(stack, AT_SYSINFO_EHDR);
	uint64_t base = PROGRAM_BASE + moved % (UINT64_C(1) << RANDOM_BITS);
	if (!td_image_read(fd, &image) || !td_image_interpreter(fd, &image, interpreter) ||
	    !map(thread, fd, *interpreter ? base : 0, &image))
		return false;
	thread->pc = image.bias + image.header.e_entry;
	set_auxiliary(stack, AT_ENTRY, thread->pc);
	set_auxiliary(stack, AT_PHDR, headers_address(&image));
	set_auxiliary(stack, AT_PHNUM, image.header.e_phnum);
	td_append(started_by, started_by + sizeof(started_by), path);
	set_auxiliary(stack, AT_EXECFN, (uintptr_t)started_by);
	if (*interpreter && !map_interpreter(thread, interpreter, stack))
		return false;

	uint64_t heap =
		*interpreter || image.header.e_type == ET_EXEC ? image.bias + image.end : base;
	td_heap_init(heap);
	tell_kernel(&image, heap, stack);
	const Elf64_Phdr *stack_segment = td_image_segment(&image, PT_GNU_STACK);
	if (stack_segment && stack_segment->p_flags & PF_X)
		allow_code_on_stack(stack);
	return true;
}
