#include "trace/kernel/index/stored_flight.h"

#include <string.h>
#include <zstd.h>

#include "base/text.h"

#define COMPRESSION_LEVEL (-1)

TD_DEFINE_CLEANUP(ZSTD_CCtx, ZSTD_freeCCtx)

#define TEXT(member)                                        \
	{                                                   \
#member, offsetof(struct td_flight, member) \
	}
static const struct {
	const char *name;
	size_t offset;
} texts[] = {
	TEXT(release),	      TEXT(header_page), TEXT(header_event), TEXT(saved_cmdlines),
	TEXT(printk_formats), TEXT(kallsyms),	 TEXT(variables),    TEXT(time_correction),
};

static char **text_in(const struct td_flight *flight, size_t number)
{
	return (char **)((const char *)flight + texts[number].offset);
}

static struct td_error *store_pages(const struct td_flight_cpu *cpu, size_t page_size,
				    uint64_t first_page, struct td_index_db *db)
{
	size_t room = ZSTD_compressBound(page_size);
	TD_AUTO_FREE uint8_t *page = NULL;
	TD_TRY_ALLOC(page, calloc(1, page_size + room));
	TD_CLEANUP(ZSTD_freeCCtxp) ZSTD_CCtx *zstd = NULL;
	TD_TRY_ALLOC(zstd, ZSTD_createCCtx());
	for (uint64_t i = 0; i < cpu->page_count && !db->error; i++) {
		TD_TRY(cpu->read_page(cpu, i, page));
		size_t size = ZSTD_compressCCtx(zstd, page + page_size, room, page, page_size,
						COMPRESSION_LEVEL);
		if (ZSTD_isError(size))
			return td_error_no_memory();
		struct td_index_row row =
			td_index_prepare(db, "INSERT INTO pages VALUES (?, ?)", first_page + i);
		td_index_bind_blob(&row, page + page_size, size);
		td_index_finish(&row);
	}
	return NULL;
}

static void finish_with_texts(struct td_index_row row, const char *a, const char *b, const char *c)
{
	td_index_bind_text(&row, a);
	td_index_bind_text(&row, b);
	td_index_bind_text(&row, c);
	td_index_finish(&row);
}

static struct td_error *store_instances(const struct td_flight *flight, struct td_index_db *db)
{
	uint64_t pages = 0;
	for (size_t i = 0; i < flight->instances.count; i++) {
		const struct td_flight_instance *instance = &flight->instances.items[i];
		struct td_index_row row =
			td_index_prepare(db, "INSERT INTO instances VALUES (?, ?, ?, ?, ?, ?)", i,
					 instance->page_size);
		td_index_bind_text(&row, instance->name);
		finish_with_texts(row, instance->tracer, instance->clock, instance->last_boot);
		td_vec_each (cpu, &instance->cpus) {
			td_index_run(db, "INSERT INTO buffers VALUES (?, ?, ?, ?, ?)", i, cpu->id,
				     cpu->overruns, pages, cpu->page_count);
			TD_TRY(store_pages(cpu, instance->page_size, pages, db));
			pages += cpu->page_count;
		}
	}
	return td_index_check(db);
}

struct td_error *td_flight_store(const struct td_flight *flight, struct td_index_db *db)
{
	td_index_run(db, "INSERT INTO flight VALUES (?, ?)", flight->is_big_endian,
		     flight->long_size);
	for (size_t i = 0; i < TD_COUNT(texts); i++) {
		struct td_index_row row = td_index_prepare(db, "INSERT INTO texts VALUES (?, ?)");
		td_index_bind_text(&row, texts[i].name);
		td_index_bind_text(&row, *text_in(flight, i));
		td_index_finish(&row);
	}
	td_vec_each (format, &flight->formats)
		finish_with_texts(td_index_prepare(db, "INSERT INTO formats VALUES (?, ?, ?)"),
				  format->system, format->name, format->text);
	return store_instances(flight, db);
}

struct stored_buffer {
	struct td_index_db *db;
	ZSTD_DCtx *zstd;
	uint64_t first_page;
	uint32_t page_size;
};

static struct td_error *read_page(const struct td_flight_cpu *cpu, uint64_t number, uint8_t *page)
{
	const struct stored_buffer *buffer = cpu->context;
	td_index_each (row, buffer->db, "SELECT zstd FROM pages WHERE id = ?",
		       buffer->first_page + number) {
		struct td_bytes packed = td_index_blob(&row, 0);
		if (ZSTD_decompressDCtx(buffer->zstd, page, buffer->page_size, packed.data,
					packed.size) == buffer->page_size)
			return NULL;
	}
	TD_TRY(td_index_check(buffer->db));
	return td_error_new(TD_INTERNAL, "a page in the index is damaged; run tracedepot fsck");
}

// Takes `resource`, which is NULL if its allocation failed.
static struct td_error *keep(struct td_flight *flight, void *resource, void (*release)(void *))
{
	struct td_error *err =
		resource ? td_vec_push(&flight->resources,
				       (struct td_flight_resource){ release, resource }) :
			   td_error_no_memory();
	if (err)
		release(resource);
	return err;
}

static void free_zstd(void *zstd)
{
	ZSTD_freeDCtx(zstd);
}

static struct td_error *load_buffers(struct td_index_db *db, struct td_flight *flight)
{
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	TD_TRY(keep(flight, zstd, free_zstd));
	td_index_each (row, db, "SELECT * FROM buffers WHERE instance < ? ORDER BY rowid",
		       flight->instances.count) {
		struct td_flight_instance *instance =
			&flight->instances.items[td_index_u64(&row, 0)];
		struct stored_buffer *buffer = malloc(sizeof(*buffer));
		TD_TRY(keep(flight, buffer, free));
		*buffer = (struct stored_buffer){ .db = db,
						  .zstd = zstd,
						  .first_page = td_index_u64(&row, 3),
						  .page_size = instance->page_size };
		TD_TRY(td_vec_push(&instance->cpus,
				   (struct td_flight_cpu){ .id = td_index_u32(&row, 1),
							   .overruns = td_index_u64(&row, 2),
							   .page_count = td_index_u64(&row, 4),
							   .read_page = read_page,
							   .context = buffer }));
	}
	return td_index_check(db);
}

static struct td_error *load_instances(struct td_index_db *db, struct td_flight *flight)
{
	td_index_each (row, db, "SELECT * FROM instances ORDER BY id") {
		TD_TRY(td_vec_resize(&flight->instances, flight->instances.count + 1));
		struct td_flight_instance *instance = td_vec_last(&flight->instances);
		instance->page_size = td_index_u32(&row, 1);
		TD_TRY(td_index_copy_text(&row, 2, &instance->name));
		TD_TRY(td_index_copy_text(&row, 3, &instance->tracer));
		TD_TRY(td_index_copy_text(&row, 4, &instance->clock));
		TD_TRY(td_index_copy_text(&row, 5, &instance->last_boot));
	}
	return load_buffers(db, flight);
}

struct td_error *td_flight_load(struct td_index_db *db, struct td_flight *flight)
{
	td_index_each (row, db, "SELECT * FROM flight") {
		flight->is_big_endian = td_index_u32(&row, 0);
		flight->long_size = (uint8_t)td_index_u32(&row, 1);
	}
	td_index_each (row, db, "SELECT * FROM texts")
		for (size_t i = 0; i < TD_COUNT(texts); i++)
			if (td_text_equal(td_index_text(&row, 0), texts[i].name))
				TD_TRY(td_index_copy_text(&row, 1, text_in(flight, i)));
	td_index_each (row, db, "SELECT * FROM formats ORDER BY rowid") {
		TD_TRY(td_vec_resize(&flight->formats, flight->formats.count + 1));
		struct td_flight_format *format = td_vec_last(&flight->formats);
		TD_TRY(td_index_copy_text(&row, 0, &format->system));
		TD_TRY(td_index_copy_text(&row, 1, &format->name));
		TD_TRY(td_index_copy_text(&row, 2, &format->text));
	}
	return load_instances(db, flight);
}
