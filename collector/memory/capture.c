#include "collector/memory/capture.h"

#include <cpuid.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define RED_ZONE_BYTES 128
#define STACK_TOP_BYTES (UINT64_C(64) << 10)
// A coroutine's stack lies in the heap, so its mapping does not tell where it ends.
#define STACK_BYTES (UINT64_C(8) << 20)
#define COPY_BYTES ((size_t)1 << 20)

// In the order in which they get room. What is as in its file, or zero, takes none.
enum rank { STACK_TOP, VARIABLES, STACK, OTHER, UNTOUCHED };

struct piece {
	uint64_t start, end;
	enum rank rank;
	uint64_t order; // within its rank
	uint32_t flags;
};

struct capture {
	const struct td_live_process *process;
	struct td_core *core;
	TD_VEC(struct piece) pieces;
	int fd;
	uint64_t size, room; // of the file, and for more
	uint8_t *buffer;
};

static void capture_deinit(struct capture *capture)
{
	td_vec_free(&capture->pieces);
	free(capture->buffer);
}

static struct td_error *open_in_proc(pid_t tid, const char *name, int *ret)
{
	char path[48];
	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	*ret = open(path, O_RDONLY | O_CLOEXEC);
	return *ret < 0 ? td_error_os("cannot open %s", path) : NULL;
}

struct td_error *td_live_process_open(struct td_live_process *process, pid_t tid)
{
	TD_TRY(open_in_proc(tid, "mem", &process->memory_fd));
	TD_TRY(open_in_proc(tid, "pagemap", &process->pages_fd));
	return td_live_mappings_read(tid, &process->mappings);
}

void td_live_process_close(struct td_live_process *process)
{
	td_closep(&process->memory_fd);
	td_closep(&process->pages_fd);
	td_live_mappings_deinit(&process->mappings);
}

static bool peek(const struct td_live_process *process, uint64_t address, void *to, size_t size)
{
	return pread(process->memory_fd, to, size, (off_t)address) == (ssize_t)size;
}

size_t td_live_process_read_vectors(const struct td_live_process *process, uint64_t address,
				    uint8_t *ret)
{
	enum { LEAF = 0xd, WITH_AVX = 0x7, WITH_AVX512 = 0xe7 };
	static const struct {
		unsigned feature, start, end;
	} parts[] = { { 2, TD_XSAVE_YMM_HIGH, TD_XSAVE_AVX_END },
		      { 5, TD_XSAVE_MASKS, TD_XSAVE_ZMM_HIGH },
		      { 6, TD_XSAVE_ZMM_HIGH, TD_XSAVE_ZMM_MORE },
		      { 7, TD_XSAVE_ZMM_MORE, TD_XSAVE_AVX512_END } };
	struct _fpx_sw_bytes software;
	if (!peek(process, address, ret, TD_XSAVE_FEATURES) ||
	    !peek(process, address + TD_XSAVE_FEATURES, &software, sizeof(software)))
		return 0;
	uint64_t features = software.xstate_bv & WITH_AVX512, in_use;
	if (software.magic1 != FP_XSTATE_MAGIC1 || (features & WITH_AVX) != WITH_AVX ||
	    !peek(process, address + TD_XSAVE_HEADER, &in_use, sizeof(in_use)))
		return TD_XSAVE_HEADER;
	in_use &= features;
	memcpy(ret + TD_XSAVE_FEATURES, &features, sizeof(features));
	memcpy(ret + TD_XSAVE_HEADER, &in_use, sizeof(in_use));
	for (size_t i = 0; i < TD_COUNT(parts); i++) {
		unsigned size = 0, offset = 0, unused;
		__get_cpuid_count(LEAF, parts[i].feature, &size, &offset, &unused, &unused);
		if (in_use >> parts[i].feature & 1 &&
		    !peek(process, address + offset, ret + parts[i].start,
			  parts[i].end - parts[i].start))
			return TD_XSAVE_HEADER;
	}
	return features == WITH_AVX512 ? TD_XSAVE_AVX512_END : TD_XSAVE_AVX_END;
}

// Ranks the piece by its start, and cuts it where another rank may begin.
static void rank_by_stacks(const struct td_core *core, const struct td_live_mapping *mapping,
			   struct piece *piece)
{
	td_vec_each (thread, &core->threads) {
		uint64_t top = (thread->registers.rsp - RED_ZONE_BYTES) & PAGE_MASK;
		// A stack that has overflowed lies above its pointer.
		if (top >= mapping->end || top + STACK_TOP_BYTES <= mapping->start)
			continue;
		const uint64_t edges[] = { top, top + STACK_TOP_BYTES, top + STACK_BYTES };
		for (size_t i = 0; i < TD_COUNT(edges); i++)
			if (edges[i] > piece->start)
				piece->end = TD_MIN(piece->end, edges[i]);
		enum rank rank = piece->start < edges[1] ? STACK_TOP : STACK;
		if (piece->start >= top && piece->start < edges[2] && rank < piece->rank) {
			piece->rank = rank;
			piece->order = (uint64_t)(thread - core->threads.items);
		}
	}
}

// Variables that begin as zero lie in a mapping without a file, just after those that do not.
static bool has_variables(const struct td_live_mappings *all, const struct td_live_mapping *mapping)
{
	if (mapping->inode)
		return !mapping->is_shared && mapping->changed_bytes;
	return mapping > all->list.items && mapping[-1].inode && mapping[-1].flags & PF_W &&
	       mapping[-1].end == mapping->start && mapping->used_bytes <= STACK_BYTES;
}

static struct td_error *add_used(struct capture *capture, const struct td_live_mapping *mapping,
				 uint64_t start, uint64_t end)
{
	enum rank rank = has_variables(&capture->process->mappings, mapping) ? VARIABLES : OTHER;
	while (start < end) {
		struct piece piece = { start, end, rank, mapping->used_bytes, mapping->flags };
		rank_by_stacks(capture->core, mapping, &piece);
		TD_TRY(td_vec_push(&capture->pieces, piece));
		start = piece.end;
	}
	return NULL;
}

// Another process may have written a shared page that this one has not touched.
static struct td_error *add_untouched(struct capture *capture,
				      const struct td_live_mapping *mapping, uint64_t start,
				      uint64_t end)
{
	if (start == end || mapping->is_shared)
		return NULL;
	return td_vec_push(&capture->pieces,
			   (struct piece){ start, end, UNTOUCHED, .flags = mapping->flags });
}

static struct td_error *add_pages(struct capture *capture, const struct td_live_mapping *mapping)
{
	bool skips_files = mapping->inode && !(mapping->flags & PF_W);
	uint64_t unfound = skips_files ? mapping->changed_bytes : mapping->used_bytes;
	struct td_page_search search = { capture->process->pages_fd, skips_files,
					 unfound ? mapping->start : mapping->end, mapping->end };
	struct td_error *err = td_pages_find(&search);
	uint64_t at = mapping->start;
	for (size_t i = 0; i < search.runs.count && !err; i++) {
		struct td_page_run run = search.runs.items[i];
		err = add_untouched(capture, mapping, at, run.start) ?:
			      add_used(capture, mapping, run.start, run.end);
		unfound -= TD_MIN(unfound, run.end - run.start);
		at = run.end;
	}
	td_vec_free(&search.runs);
	if (search.at < search.end)
		capture->core->omitted_bytes += unfound;
	return err ?: add_untouched(capture, mapping, at, search.at);
}

static struct td_error *add_mapping(struct capture *capture, const struct td_live_mapping *mapping)
{
	// Its pages come as they are touched, but are not zero.
	if (td_text_equal(mapping->path, "[vdso]"))
		return td_vec_push(&capture->pieces, (struct piece){ mapping->start, mapping->end,
								     VARIABLES, 0, PF_R | PF_X });
	if (mapping->is_withheld || !(mapping->flags & (PF_R | PF_W)) ||
	    td_text_equal(mapping->path, "[vsyscall]"))
		return NULL;
	if (mapping->inode && !mapping->is_shared)
		TD_TRY(td_vec_push(&capture->core->files,
				   (struct td_mapped_file){ mapping->start, mapping->end,
							    mapping->offset, mapping->path }));
	return add_pages(capture, mapping);
}

// Up to the first page that cannot be read, or the end of the room.
static struct td_error *copy(struct capture *capture, const struct piece *piece, uint64_t *ret_kept)
{
	for (*ret_kept = 0; capture->room && *ret_kept < piece->end - piece->start;) {
		size_t wanted = TD_MIN(piece->end - piece->start - *ret_kept, capture->room);
		ssize_t got = pread(capture->process->memory_fd, capture->buffer,
				    TD_MIN(wanted, COPY_BYTES), (off_t)(piece->start + *ret_kept));
		if (got <= 0)
			break;
		TD_TRY(td_write_all(capture->fd, capture->buffer, (size_t)got));
		*ret_kept += (uint64_t)got;
		capture->room -= (uint64_t)got;
	}
	return NULL;
}

static struct td_error *keep(struct capture *capture, const struct piece *piece)
{
	struct td_core *core = capture->core;
	bool has_place = core->segments.count < TD_MAX_CORE_SEGMENTS;
	struct td_core_segment segment = { piece->start, piece->end - piece->start, capture->size,
					   .flags = piece->flags };
	if (piece->rank != UNTOUCHED) {
		if (has_place)
			TD_TRY(copy(capture, piece, &segment.kept));
		core->omitted_bytes += segment.size - segment.kept;
		segment.size = segment.kept;
		capture->size += segment.kept;
	}
	return has_place && segment.size ? td_vec_push(&core->segments, segment) : NULL;
}

static int by_rank(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	if (a->rank != b->rank)
		return TD_COMPARE(a->rank, b->rank);
	return TD_COMPARE(a->order, b->order) ?: TD_COMPARE(a->start, b->start);
}

static int by_address(const void *left, const void *right)
{
	const struct td_core_segment *a = left, *b = right;
	return TD_COMPARE(a->address, b->address);
}

struct td_error *td_live_process_capture(const struct td_live_process *process,
					 struct td_core *core, uint64_t limit_bytes, int fd)
{
	TD_CLEANUP(capture_deinit)
	struct capture capture = { process, core, .fd = fd, .size = TD_CORE_MEMORY_OFFSET,
				   .room = limit_bytes & PAGE_MASK };
	TD_TRY_ALLOC(capture.buffer, malloc(COPY_BYTES));
	td_vec_each (mapping, &process->mappings.list)
		TD_TRY(add_mapping(&capture, mapping));
	td_vec_sort(&capture.pieces, by_rank);
	if (lseek(fd, TD_CORE_MEMORY_OFFSET, SEEK_SET) < 0)
		return td_error_os("cannot write");
	td_vec_each (piece, &capture.pieces)
		TD_TRY(keep(&capture, piece));
	td_vec_sort(&core->segments, by_address);
	return td_core_write(core, fd, capture.size);
}
