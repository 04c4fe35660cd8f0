// Where each CPU's pages are in the file.

#include "base/number.h"
#include "trace/kernel/dat/reader.h"

// trace-cmd packs 10 pages in a chunk.
#define MAX_CHUNK_BYTES ((uint32_t)32 << 20)
#define MAX_PAGE_BYTES ((uint64_t)32 << 30)
#define MAX_BUFFERS 65536

struct chunk {
	struct td_dat_block block;
	uint64_t start; // in the CPU's unpacked bytes
};

struct pages {
	uint32_t page_size;
	const uint8_t *plain; // if they are not in chunks
	enum td_dat_compression compression;
	TD_VEC(struct chunk) chunks;
	const struct chunk *cached;
	TD_VEC(uint8_t) cache;
};

static void release_pages(void *resource)
{
	struct pages *pages = resource;
	td_vec_free(&pages->chunks);
	td_vec_free(&pages->cache);
	free(pages);
}

static int compare_chunk(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct chunk *chunk = item;
	return offset < chunk->start ? -1 : offset - chunk->start >= chunk->block.size;
}

static struct td_error *read_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	struct pages *pages = cpu->context;
	uint64_t offset = number * pages->page_size;
	if (pages->plain) {
		memcpy(page, pages->plain + offset, pages->page_size);
		return NULL;
	}
	const struct chunk *chunk = bsearch(&offset, pages->chunks.items, pages->chunks.count,
					    sizeof(*chunk), compare_chunk);
	if (chunk != pages->cached) {
		pages->cached = NULL;
		TD_TRY(td_vec_resize(&pages->cache, chunk->block.size));
		if (!td_dat_unpack(pages->compression, &chunk->block, pages->cache.items))
			return td_dat_damaged("it changed while it was read");
		pages->cached = chunk;
	}
	memcpy(page, pages->cache.items + (offset - chunk->start), pages->page_size);
	return NULL;
}

static struct td_error *account(struct td_dat_reader *reader, uint64_t stored, uint64_t unpacked)
{
	reader->stored_bytes += stored;
	reader->page_bytes += unpacked;
	if (reader->stored_bytes > reader->file.size)
		return td_dat_damaged("the data of its CPUs overlap");
	if (reader->page_bytes > MAX_PAGE_BYTES)
		return td_error_new(
			TD_TOO_LARGE,
			"the trace.dat holds more than %s of events; cut it up with trace-cmd split",
			td_format_size(MAX_PAGE_BYTES).text);
	return NULL;
}

// Each chunk is unpacked once here, so that a damaged one costs only its own events.
static struct td_error *find_chunks(struct td_dat_reader *reader, struct td_dat_cursor *cursor,
				    struct pages *pages, uint64_t *ret_bytes)
{
	TD_AUTO_VEC TD_VEC(uint8_t) trial = { 0 };
	uint64_t count = td_dat_number(cursor, 4), bytes = 0;
	for (uint64_t i = 0; i < count; i++) {
		struct td_dat_block block = td_dat_block(cursor);
		if (cursor->is_short || !block.size || block.size > MAX_CHUNK_BYTES)
			break;
		TD_TRY(account(reader, block.packed.size + 8, block.size));
		TD_TRY(td_vec_reserve(&trial, block.size));
		if (block.size % pages->page_size ||
		    !td_dat_unpack(pages->compression, &block, trial.items))
			continue;
		TD_TRY(td_vec_push(&pages->chunks, (struct chunk){ block, bytes }));
		bytes += block.size;
	}
	reader->incomplete_cpu_count += cursor->is_short || pages->chunks.count < count;
	*ret_bytes = bytes;
	return NULL;
}

static struct td_error *find_pages(struct td_dat_reader *reader, const struct td_dat_extent *extent,
				   struct pages *pages, uint64_t *ret_bytes)
{
	struct td_dat_cursor cursor = td_dat_at(reader, extent->offset);
	if (extent->is_compressed)
		return find_chunks(reader, &cursor, pages, ret_bytes);
	pages->plain = cursor.rest.data;
	*ret_bytes = cursor.is_short ? 0 : TD_MIN(extent->size, cursor.rest.size);
	*ret_bytes -= *ret_bytes % pages->page_size;
	reader->incomplete_cpu_count += *ret_bytes < extent->size;
	return account(reader, *ret_bytes, *ret_bytes);
}

struct td_error *td_dat_add_cpu(struct td_dat_reader *reader, struct td_flight_instance *instance,
				uint64_t id, const struct td_dat_extent *extent)
{
	if (id >= TD_DAT_MAX_CPUS || ++reader->cpu_count > MAX_BUFFERS)
		return td_dat_damaged("it lists more CPUs than a kernel has");
	if (instance->cpus.count && id <= td_vec_last(&instance->cpus)->id)
		return td_dat_damaged("it lists a CPU twice, or out of order");
	TD_TRY(td_vec_reserve(&reader->flight->resources, 1));
	struct pages *pages;
	TD_TRY_ALLOC(pages, malloc(sizeof(*pages)));
	*pages = (struct pages){ instance->page_size, .compression = reader->compression };
	reader->flight->resources.items[reader->flight->resources.count++] =
		(struct td_flight_resource){ release_pages, pages };

	uint64_t bytes = 0;
	if (extent->size)
		TD_TRY(find_pages(reader, extent, pages, &bytes));
	return td_vec_push(&instance->cpus, (struct td_flight_cpu){
						    .id = (uint32_t)id,
						    .page_count = bytes / instance->page_size,
						    .read_page = read_page,
						    .context = pages,
					    });
}
