#include "trace/index/block_counts.h"

static struct td_error *count_block(struct td_block_counts *counts, const struct td_hits *hits)
{
	uint32_t *known = &counts->positions.items[hits->block];
	if (!*known) {
		const struct td_block *block = &counts->blocks->items[hits->block];
		TD_TRY(td_vec_push(&counts->ran, (struct td_ran_block){ .address = block->address,
									.hits = 0,
									.region = block->region,
									.size = block->size,
									.count = block->count,
									.bits = block->bits }));
		*known = (uint32_t)counts->ran.count;
	}
	uint32_t position = *known - 1;
	counts->ran.items[position].hits += hits->count;
	counts->present.items[position / 64] |= (uint64_t)1 << position % 64;
	return NULL;
}

// Clears `present`.
static void list_present(struct td_block_counts *counts)
{
	counts->list.size = 0;
	size_t previous = 0;
	for (size_t word = 0; word < counts->present.count; word++) {
		for (uint64_t *bits = &counts->present.items[word]; *bits; *bits &= *bits - 1) {
			size_t position = word * 64 + (size_t)__builtin_ctzll(*bits);
			size_t distance = position - previous;
			for (; distance >= 0x80; distance >>= 7)
				td_write_char(&counts->list, (char)(distance | 0x80));
			td_write_char(&counts->list, (char)distance);
			previous = position;
		}
	}
}

struct td_error *td_block_counts_add(struct td_block_counts *counts, uint32_t zone,
				     const struct td_hit_list *list)
{
	TD_TRY(td_vec_resize(&counts->positions, td_blocks_count(counts->blocks)));
	TD_TRY(td_vec_resize(&counts->present, counts->positions.count / 64 + 1));
	td_vec_each (hits, list)
		TD_TRY(count_block(counts, hits));
	list_present(counts);
	TD_TRY(td_writer_finish(&counts->list));

	struct td_index_row row =
		td_index_prepare(counts->db, "INSERT INTO zones VALUES (?, ?)", zone);
	td_index_bind_blob(&row, counts->list.data, counts->list.size);
	td_index_finish(&row);
	return td_index_check(counts->db);
}

struct td_error *td_block_counts_write(struct td_block_counts *counts)
{
	td_index_write_array(counts->db, "blocks", counts->ran.items,
			     counts->ran.count * sizeof(struct td_ran_block));
	return td_index_check(counts->db);
}

// Reads a zone: moves `position`, which starts at 0, to the next one. False at the end.
static bool next_position(struct td_bytes *zone, uint32_t *position)
{
	for (unsigned shift = 0; zone->size && shift < 32; shift += 7) {
		uint8_t byte = *zone->data++;
		zone->size--;
		*position += (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

struct td_error *td_zone_has(struct td_index_db *db, struct td_map *answers, uint32_t zone,
			     td_block_test *test, void *context, bool *ret)
{
	uint32_t known = td_map_get(answers, zone);
	*ret = known == true;
	if (known != TD_NONE)
		return NULL;
	td_index_each (row, db, "SELECT blocks FROM zones WHERE id = ?", zone) {
		struct td_bytes list = td_index_blob(&row, 0);
		for (uint32_t position = 0; !*ret && next_position(&list, &position);)
			TD_TRY(test(context, position, ret));
	}
	return td_map_put(answers, zone, *ret);
}

void td_block_counts_deinit(struct td_block_counts *counts)
{
	td_vec_free(&counts->ran);
	td_vec_free(&counts->positions);
	td_vec_free(&counts->present);
	td_writer_deinit(&counts->list);
}
