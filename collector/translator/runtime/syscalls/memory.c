#include "collector/translator/runtime/syscalls/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "collector/translator/runtime/clock.h"
#include "collector/translator/runtime/code/areas.h"
#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/loading/image.h"
#include "collector/translator/runtime/stream.h"

#define MAX_STACK_BYTES (UINT64_C(1) << 30)

static uint64_t heap_start, heap_end;
static bool trusts_files = true;

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return td_round_up(start + size, TD_PAGE);
}

static void remove_pages(struct td_guest_thread *thread, uint64_t start, uint64_t end)
{
	unsigned flags = td_areas_within(start, end);
	if (flags & TD_AREA_KNOWN) {
		td_cache_drop(start, end, TD_DROP_ALL);
		struct td_code_message message = { .tsc = td_epoch_begin(),
						   .space = td_space,
						   .address = start,
						   .length = end - start };
		td_stream_send(thread, TD_MESSAGE_UNMAP, &message, sizeof(message), NULL, 0);
	}
	if (flags & ~(unsigned)TD_AREA_REUSED)
		td_areas_change(start, end, ~(unsigned)TD_AREA_REUSED,
				flags & TD_AREA_KNOWN ? TD_AREA_REUSED : 0);
}

static void report_file(struct td_guest_thread *thread, struct td_mapping_message *message,
			const char *path)
{
	message->space = td_space;
	message->is_replacement =
		td_areas_within(message->address, message->address + message->length) &
		TD_AREA_REUSED;
	message->tsc = message->is_replacement ? td_epoch_begin() : td_clock_next();
	td_stream_send(thread, TD_MESSAGE_MAPPING, message,
		       offsetof(struct td_mapping_message, path), path, strlen(path) + 1);
	td_areas_change(message->address, message->address + message->length, 0,
			TD_AREA_KNOWN | (message->is_replacement ? TD_AREA_REUSED : 0));
}

// Decoders take only a file's executable segments for code. Other pages are saved as they run.
static void add_file(struct td_guest_thread *thread, uint64_t start, uint64_t end, bool is_constant,
		     int fd, uint64_t offset)
{
	struct stat st;
	struct td_elf_image image;
	char path[PATH_MAX];
	if (td_sys(SYS_fstat, fd, &st) || !S_ISREG(st.st_mode) || !st.st_nlink ||
	    !td_image_read(fd, &image))
		return;
	td_path_of(fd, path);
	if (*path != '/')
		return;
	report_file(thread,
		    &(struct td_mapping_message){ .address = start,
						  .length = end - start,
						  .file_offset = offset,
						  .file = td_file_identify(&st) },
		    path);
	unsigned installed =
		td_after(path, "/usr/lib") || td_after(path, "/lib") ? TD_AREA_INSTALLED : 0;
	td_each_segment (segment, &image) {
		uint64_t from = TD_MAX(segment->p_offset, offset);
		uint64_t to = TD_MIN(segment->p_offset + segment->p_filesz, offset + end - start);
		if (is_constant && segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    from < to)
			td_areas_change(start + from - offset, start + to - offset, 0,
					TD_AREA_AS_IN_FILE | installed);
	}
}

void td_memory_add(struct td_guest_thread *thread, uint64_t start, uint64_t end, int protection,
		   bool is_shared, int fd, uint64_t offset)
{
	remove_pages(thread, start, end);
	if (!(protection & PROT_EXEC))
		return;
	bool is_writable = protection & PROT_WRITE || is_shared;
	td_areas_change(start, end, 0,
			TD_AREA_EXECUTABLE | (is_writable ? TD_AREA_WRITABLE : 0) |
				(is_shared ? TD_AREA_SHARED : 0));
	if (fd >= 0)
		add_file(thread, start, end, !is_writable && trusts_files, fd, offset);
}

void td_memory_add_vdso(struct td_guest_thread *thread, uint64_t address)
{
	const Elf64_Ehdr *header = td_pointer(address);
	const Elf64_Phdr *code = td_pointer(address + header->e_phoff);
	uint64_t end = end_of(address, code->p_memsz);
	td_areas_change(address, end, 0, TD_AREA_EXECUTABLE | TD_AREA_AS_IN_FILE);
	report_file(thread,
		    &(struct td_mapping_message){ .address = address, .length = end - address },
		    "[vdso]");
}

void td_memory_add_stack(uint64_t address)
{
	struct rlimit limit = { 0 };
	td_sys(SYS_getrlimit, RLIMIT_STACK, &limit);
	uint64_t end = end_of(address, 1);
	td_areas_change(end - (TD_MIN(limit.rlim_cur, MAX_STACK_BYTES) & -TD_PAGE), end, 0,
			TD_AREA_EXECUTABLE | TD_AREA_WRITABLE);
}

void td_memory_distrust(void)
{
	if (!trusts_files)
		return;
	trusts_files = false;
	td_areas_change(0, UINT64_MAX, TD_AREA_AS_IN_FILE, 0);
	td_cache_drop(0, UINT64_MAX, TD_DROP_ALL);
}

static bool covers_runtime(uint64_t start, uint64_t size)
{
	return start < TD_RUNTIME_END && start + size > TD_HOT_START;
}

// With the lock if it returns true. It is held across the call, or another thread could map and run
// code at an address that we have yet to hear has changed.
static bool lock_if_code(struct td_guest_thread *thread, uint64_t start, uint64_t size,
			 bool becomes_code)
{
	td_lock(thread);
	if (becomes_code || td_areas_within(start, start + size) & ~(unsigned)TD_AREA_REUSED)
		return true;
	td_unlock();
	return false;
}

// With protection keys, code that is only executable could not be read to be translated.
static int make_readable(struct td_system_call *call)
{
	if (call->arguments[2] & PROT_EXEC)
		call->arguments[2] |= PROT_READ;
	return (int)call->arguments[2];
}

long td_mmap(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t wish = call->arguments[0], size = call->arguments[1], flags = call->arguments[3];
	int protection = make_readable(call);
	if (flags & MAP_FIXED && covers_runtime(wish, size))
		return -ENOMEM;
	if ((!(flags & MAP_FIXED) && !(protection & PROT_EXEC)) ||
	    !lock_if_code(thread, wish, size, protection & PROT_EXEC))
		return td_pass(thread, call);
	long result = td_pass(thread, call);
	if (!td_is_errno(result))
		td_memory_add(thread, (uint64_t)result, end_of((uint64_t)result, size), protection,
			      flags & MAP_SHARED,
			      flags & MAP_ANONYMOUS ? -1 : (int)call->arguments[4],
			      call->arguments[5]);
	td_unlock();
	return result;
}

static long unmap(struct td_guest_thread *thread, uint64_t start, uint64_t size)
{
	struct td_system_call *call = &(struct td_system_call){ SYS_munmap, { start, size } };
	td_clock_avoid(start, size);
	if (!lock_if_code(thread, start, size, false))
		return td_pass(thread, call);
	long result = td_pass(thread, call);
	if (!result)
		remove_pages(thread, start, end_of(start, size));
	td_unlock();
	return result;
}

// To the program there is nothing at the run-time's addresses, so they are passed over.
long td_munmap(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t start = call->arguments[0], size = call->arguments[1], end = start + size;
	if (!covers_runtime(start, size) || !size || start % TD_PAGE)
		return unmap(thread, start, size);
	long result =
		end > TD_RUNTIME_END ? unmap(thread, TD_RUNTIME_END, end - TD_RUNTIME_END) : 0;
	return !result && start < TD_HOT_START ? unmap(thread, start, TD_HOT_START - start) :
						 result;
}

long td_mremap(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t start = call->arguments[0], size = call->arguments[1];
	td_clock_avoid(start, size);
	if (!lock_if_code(thread, start, size ?: 1, call->arguments[3] & MREMAP_FIXED))
		return td_pass(thread, call);
	unsigned kept = td_areas_within(start, start + 1) &
			(TD_AREA_EXECUTABLE | TD_AREA_WRITABLE | TD_AREA_SHARED);
	long result = td_pass(thread, call);
	if (!td_is_errno(result)) {
		uint64_t moved = (uint64_t)result, end = end_of(moved, call->arguments[2]);
		if (size)
			remove_pages(thread, start, end_of(start, size));
		remove_pages(thread, moved, end);
		td_areas_change(moved, end, 0, kept);
	}
	td_unlock();
	return result;
}

static void protect(uint64_t start, uint64_t end, int protection)
{
	unsigned before = td_areas_within(start, end);
	bool is_writable = protection & PROT_WRITE || before & TD_AREA_SHARED;
	if (before & TD_AREA_EXECUTABLE && (is_writable || !(protection & PROT_EXEC)))
		td_cache_drop(start, end, TD_DROP_ALL);
	unsigned cleared =
		TD_AREA_EXECUTABLE | TD_AREA_WRITABLE | (is_writable ? TD_AREA_AS_IN_FILE : 0);
	td_areas_change(start, end, cleared,
			protection & PROT_EXEC ?
				TD_AREA_EXECUTABLE | (is_writable ? TD_AREA_WRITABLE : 0) :
				0);
	if (protection & PROT_EXEC && protection & PROT_GROWSDOWN)
		td_memory_add_stack(end - 1);
}

long td_mprotect(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t start = call->arguments[0], size = call->arguments[1];
	int protection = make_readable(call);
	if (!size || !lock_if_code(thread, start, size, protection & PROT_EXEC))
		return td_pass(thread, call);
	long result = td_pass(thread, call);
	if (!result)
		protect(start, end_of(start, size), protection);
	td_unlock();
	return result;
}

void td_heap_init(uint64_t start)
{
	heap_start = heap_end = start;
}

static bool move_break(struct td_guest_thread *thread, uint64_t end)
{
	uint64_t old_top = end_of(heap_end, 0), top = end_of(end, 0);
	if (top < old_top) {
		remove_pages(thread, top, old_top);
		return !td_sys(SYS_munmap, top, old_top - top);
	}
	long mapped = top == old_top ?
			      (long)top :
			      td_sys(SYS_mmap, old_top, top - old_top, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (mapped != (long)old_top && !td_is_errno(mapped))
		td_sys(SYS_munmap, mapped, top - old_top);
	return mapped == (long)old_top;
}

long td_brk(struct td_guest_thread *thread, struct td_system_call *call)
{
	uint64_t end = call->arguments[0];
	td_lock(thread);
	if (end >= heap_start && !(end >> 47) && move_break(thread, end))
		heap_end = end;
	end = heap_end;
	td_unlock();
	return (long)end;
}
