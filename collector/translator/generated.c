#include "collector/translator/generated.h"

#include "trace/symbols/elf_writer.h"
#include "trace/symbols/intervals.h"

#define PAGE_BYTES 4096
// Code that is no further apart shares a segment, for a decoder tries each segment in turn.
#define MAX_SEGMENT_GAP (64 << 10)
#define INT3 0xcc // stands for the bytes that never ran

enum byte_state { UNSEEN, ONLY_IN_PATCHES, IN_MODULE };

struct td_code_page {
	uint64_t address;
	uint8_t bytes[PAGE_BYTES], states[PAGE_BYTES]; // of the module
	// For each byte, one more than the index of the patch that holds now, or 0. NULL for all 0.
	uint32_t *owners;
};

// The part of a range that lies in one page.
struct part {
	struct td_code_page *page;
	size_t from, to; // in the page
	size_t done;	 // bytes of the range before it
};

static struct td_code_page *find_page(const struct td_generated *generated, uint64_t address)
{
	uint32_t index = td_map_get(&generated->page_by_number, address / PAGE_BYTES);
	return index == TD_NONE ? NULL : generated->pages.items[index];
}

static struct part part_of(const struct td_generated *generated, const struct td_patch *code,
			   size_t done)
{
	if (done == code->length)
		return (struct part){ 0 };
	size_t from = (code->address + done) % PAGE_BYTES;
	return (struct part){ find_page(generated, code->address + done), from,
			      TD_MIN((size_t)PAGE_BYTES, from + code->length - done), done };
}

// The pages must exist.
#define each_part(part, generated, code)                                  \
	for (struct part part = part_of(generated, code, 0); (part).page; \
	     (part) = part_of(generated, code, (part).done + (part).to - (part).from))

static struct td_error *add_pages(struct td_generated *generated, const struct td_patch *code)
{
	for (uint64_t at = code->address - code->address % PAGE_BYTES;
	     at < code->address + code->length; at += PAGE_BYTES) {
		if (find_page(generated, at))
			continue;
		TD_TRY(td_vec_reserve(&generated->pages, 1));
		struct td_code_page *page = NULL;
		TD_TRY_ALLOC(page, calloc(1, sizeof(*page)));
		page->address = at;
		generated->pages.items[generated->pages.count++] = page;
		TD_TRY(td_map_put(&generated->page_by_number, at / PAGE_BYTES,
				  (uint32_t)generated->pages.count - 1));
	}
	return NULL;
}

// The owner that all its bytes have, or TD_NONE.
static uint32_t common_owner(const struct td_generated *generated, const struct td_patch *code)
{
	uint32_t common = TD_NONE;
	each_part(part, generated, code)
	{
		for (size_t i = part.from; i < part.to; i++) {
			uint32_t owner = part.page->owners ? part.page->owners[i] : 0;
			if (common != TD_NONE && owner != common)
				return TD_NONE;
			common = owner;
		}
	}
	return common;
}

static bool fits_module(const struct td_generated *generated, const struct td_patch *code)
{
	each_part(part, generated, code)
	{
		for (size_t i = part.from; i < part.to; i++)
			if (part.page->states[i] == IN_MODULE &&
			    part.page->bytes[i] != code->bytes[part.done + i - part.from])
				return false;
	}
	return true;
}

// A decoder takes an instruction from one place, so it is not enough that each byte is right.
static bool needs_patch(const struct td_generated *generated, const struct td_patch *code,
			uint32_t owner, struct td_bytes in_file)
{
	if (owner == TD_NONE)
		return true;
	if (owner) {
		const struct td_patch *patch = &generated->patches.items[owner - 1];
		return memcmp(patch->bytes + (code->address - patch->address), code->bytes,
			      code->length) != 0;
	}
	if (in_file.size)
		return in_file.size < code->length ||
		       memcmp(in_file.data, code->bytes, code->length) != 0;
	return !fits_module(generated, code);
}

static struct td_error *add_patch(struct td_generated *generated, const struct td_patch *code)
{
	TD_TRY(td_vec_push(&generated->patches, *code));
	each_part(part, generated, code)
	{
		if (!part.page->owners)
			TD_TRY_ALLOC(part.page->owners, calloc(PAGE_BYTES, sizeof(uint32_t)));
		for (size_t i = part.from; i < part.to; i++)
			part.page->owners[i] = (uint32_t)generated->patches.count;
	}
	return NULL;
}

struct td_error *td_generated_add(struct td_generated *generated, struct td_patch code,
				  struct td_bytes in_file)
{
	TD_TRY(add_pages(generated, &code));
	uint32_t owner = common_owner(generated, &code);
	bool is_patch = needs_patch(generated, &code, owner, in_file);
	if (is_patch)
		TD_TRY(add_patch(generated, &code));
	if (in_file.size)
		return NULL;
	generated->has_module = true;
	each_part(part, generated, &code)
	{
		uint8_t state = is_patch || owner ? ONLY_IN_PATCHES : IN_MODULE;
		for (size_t i = part.from; i < part.to; i++)
			part.page->states[i] = TD_MAX(part.page->states[i], state);
		if (state == IN_MODULE)
			memcpy(part.page->bytes + part.from, code.bytes + part.done,
			       part.to - part.from);
	}
	return NULL;
}

// Returns whether any patch held there. `page` may be NULL, or outside the range.
static bool disown(struct td_code_page *page, uint64_t start, uint64_t end)
{
	if (!page || !page->owners)
		return false;
	bool was_patched = false;
	for (uint64_t at = TD_MAX(start, page->address);
	     at < TD_MIN(end, page->address + PAGE_BYTES); at++) {
		was_patched |= page->owners[at % PAGE_BYTES] != 0;
		page->owners[at % PAGE_BYTES] = 0;
	}
	return was_patched;
}

struct td_error *td_generated_erase(struct td_generated *generated, uint64_t tsc, uint64_t address,
				    uint64_t length)
{
	uint64_t end = address + length;
	bool was_patched = false;
	if (length / PAGE_BYTES < generated->pages.count) {
		for (uint64_t at = address - address % PAGE_BYTES; at < end; at += PAGE_BYTES)
			was_patched |= disown(find_page(generated, at), address, end);
	} else {
		td_vec_each (page, &generated->pages)
			was_patched |= disown(*page, address, end);
	}
	struct td_patch erasure = { .tsc = tsc, .address = address, .length = length };
	return was_patched ? td_vec_push(&generated->patches, erasure) : NULL;
}

// Flat.
static struct td_error *list_seen(const struct td_generated *generated, struct td_intervals *seen)
{
	td_vec_each (place, &generated->pages) {
		const struct td_code_page *page = *place;
		for (size_t from = 0, to = 0; from < PAGE_BYTES; from = ++to) {
			while (to < PAGE_BYTES && page->states[to] != UNSEEN)
				to++;
			struct td_interval run = { page->address + from, page->address + to };
			if (to > from)
				TD_TRY(td_vec_push(seen, run));
		}
	}
	return td_intervals_flatten(seen);
}

// A runtime also names its built-in code, its bytecode, and what it compiled in vain.
static void keep_seen(struct td_perf_map *names, const struct td_intervals *seen)
{
	size_t kept = 0;
	td_vec_each (symbol, &names->symbols) {
		size_t next = td_intervals_search(seen, symbol->start);
		// The module must reach back to its start.
		if (next < seen->count && seen->items[next].start < symbol->end &&
		    seen->items[next].start < symbol->start + MAX_SEGMENT_GAP)
			names->symbols.items[kept++] = *symbol;
		else
			free(symbol->name);
	}
	names->symbols.count = kept;
}

static struct td_error *add_segment(const struct td_generated *generated, uint64_t start,
				    uint64_t end, struct td_elf_writer *writer)
{
	uint8_t *bytes = NULL;
	TD_TRY(td_elf_writer_add_code(writer, start, end - start, &bytes));
	const struct td_code_page *page = find_page(generated, start);
	for (uint64_t at = start; at < end; at++) {
		size_t i = at % PAGE_BYTES;
		if (!i)
			page = find_page(generated, at);
		bytes[at - start] = page && page->states[i] == IN_MODULE ? page->bytes[i] : INT3;
	}
	return NULL;
}

struct td_error *td_generated_write(const struct td_generated *generated, struct td_perf_map *names,
				    struct td_writer *out, uint64_t *ret_address)
{
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer writer = { 0 };
	TD_AUTO_VEC struct td_intervals ranges = { 0 };
	TD_TRY(list_seen(generated, &ranges));
	keep_seen(names, &ranges);
	TD_TRY(td_perf_map_flatten(names));
	td_vec_each (symbol, &names->symbols) {
		TD_TRY(td_elf_writer_add_function(&writer, symbol->start,
						  symbol->end - symbol->start, symbol->name));
		TD_TRY(td_vec_push(&ranges,
				   (struct td_interval){ symbol->start, symbol->start + 1 }));
	}
	TD_TRY(td_intervals_flatten(&ranges));
	for (size_t first = 0, last = 0; first < ranges.count; first = ++last) {
		const struct td_interval *all = ranges.items;
		while (last + 1 < ranges.count &&
		       all[last + 1].start - all[last].end <= MAX_SEGMENT_GAP)
			last++;
		TD_TRY(add_segment(generated, all[first].start, all[last].end, &writer));
	}
	*ret_address = ranges.count ? ranges.items[0].start : 0;
	return td_elf_writer_write(&writer, out);
}

void td_generated_deinit(struct td_generated *generated)
{
	td_vec_each (page, &generated->pages) {
		free((*page)->owners);
		free(*page);
	}
	td_vec_free(&generated->pages);
	td_map_free(&generated->page_by_number);
	td_vec_free(&generated->patches);
}
