#include "trace/index/census.h"

static struct td_error *count_block(struct td_census *census, const struct td_hits *hits)
{
	uint32_t *known = &census->positions.items[hits->block];
	if (!*known) {
		const struct td_block *block = &census->blocks->items[hits->block];
		TD_TRY(td_vec_push(&census->ran, (struct td_ran_block){
							 block->address, 0, block->region,
							 block->size, block->count, block->bits }));
		*known = (uint32_t)census->ran.count;
	}
	uint32_t position = *known - 1;
	census->ran.items[position].hits += hits->count;
	census->present.items[position / 64] |= (uint64_t)1 << position % 64;
	return NULL;
}

// Clears `present`.
static void list_present(struct td_census *census)
{
	census->list.size = 0;
	size_t previous = 0;
	for (size_t word = 0; word < census->present.count; word++) {
		for (uint64_t *bits = &census->present.items[word]; *bits; *bits &= *bits - 1) {
			size_t position = word * 64 + (size_t)__builtin_ctzll(*bits);
			size_t distance = position - previous;
			for (; distance >= 0x80; distance >>= 7)
				td_write_char(&census->list, (char)(distance | 0x80));
			td_write_char(&census->list, (char)distance);
			previous = position;
		}
	}
}

struct td_error *td_census_add(struct td_census *census, struct td_chunk *chunk)
{
	TD_TRY(td_vec_resize(&census->positions, td_blocks_count(census->blocks)));
	TD_TRY(td_vec_resize(&census->present, census->positions.count / 64 + 1));
	td_vec_each (hits, &chunk->hits)
		TD_TRY(count_block(census, hits));
	list_present(census);
	TD_TRY(td_writer_finish(&census->list));

	chunk->zone = census->zones++;
	struct td_index_row row =
		td_index_prepare(census->db, "INSERT INTO zones VALUES (?, ?)", chunk->zone);
	td_index_bind_blob(&row, census->list.data, census->list.size);
	td_index_finish(&row);
	return td_index_check(census->db);
}

struct td_error *td_census_write(struct td_census *census)
{
	td_index_write_array(census->db, "blocks", census->ran.items,
			     census->ran.count * sizeof(struct td_ran_block));
	return td_index_check(census->db);
}

void td_census_deinit(struct td_census *census)
{
	td_vec_free(&census->ran);
	td_vec_free(&census->positions);
	td_vec_free(&census->present);
	td_writer_deinit(&census->list);
}
