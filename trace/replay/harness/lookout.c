#include "trace/replay/harness/lookout.h"

#include "trace/index/block_counts.h"

void td_lookout_deinit(struct td_lookout *lookout)
{
	td_vec_free(&lookout->tags);
	td_map_free(&lookout->zones);
}

static struct td_error *judge(struct td_lookout *lookout, uint32_t number)
{
	if (number >= lookout->tags.count)
		TD_TRY(td_vec_resize(&lookout->tags, number + 1));
	uint32_t tag = 0;
	if (number)
		TD_TRY(lookout->judge(lookout->context,
				      td_trace_block(lookout->survey->trace, number), &tag));
	lookout->tags.items[number] = tag + 1;
	return NULL;
}

static inline struct td_error *find_tag(struct td_lookout *lookout, uint32_t number, uint32_t *ret)
{
	if (TD_UNLIKELY(number >= lookout->tags.count || !lookout->tags.items[number]))
		TD_TRY(judge(lookout, number));
	*ret = lookout->tags.items[number] - 1;
	return NULL;
}

static struct td_error *has_tag(void *context, uint32_t position, bool *is_wanted)
{
	struct td_lookout *lookout = context;
	uint32_t tag = 0;
	if (position < lookout->survey->blocks.count)
		TD_TRY(find_tag(lookout, lookout->survey->blocks.items[position].number, &tag));
	*is_wanted = tag;
	return NULL;
}

static struct td_error *scan_piece(struct td_lookout *lookout, struct td_stint stint,
				   const struct td_piece *piece, size_t limit,
				   struct td_sightings *sightings)
{
	bool is_promising = false;
	if (piece->count)
		TD_TRY(td_zone_has(&lookout->survey->trace->db, &lookout->zones, piece->zone,
				   has_tag, lookout, &is_promising));
	if (!is_promising)
		return NULL;
	TD_AUTO_CURSOR struct td_cursor cursor = { stint.thread };
	TD_TRY(td_cursor_enter(&cursor, piece));
	const uint32_t *numbers = cursor.cached->flow.blocks.items;
	uint64_t index = piece->start;
	for (uint32_t i = piece->block_from; i < piece->block_to && index < stint.end;
	     index += td_trace_block(stint.thread->trace, numbers[i++])->count) {
		if (index < stint.start)
			continue;
		struct td_sighting sighting = { index, stint.thread->id, numbers[i] };
		TD_TRY(find_tag(lookout, numbers[i], &sighting.tag));
		if (TD_LIKELY(!sighting.tag))
			continue;
		TD_TRY(td_vec_push(sightings, sighting));
		if (sightings->count >= limit)
			break;
	}
	return NULL;
}

struct td_error *td_lookout_forward(struct td_lookout *lookout, struct td_stint stint, size_t limit,
				    struct td_sightings *sightings)
{
	struct td_piece piece;
	for (bool has = td_piece_at(stint.thread, stint.start, &piece);
	     has && piece.start < stint.end && sightings->count < limit;
	     has = td_piece_after(stint.thread, &piece, &piece))
		TD_TRY(scan_piece(lookout, stint, &piece, limit, sightings));
	return td_index_check(&stint.thread->trace->db);
}

struct td_error *td_lookout_backward(struct td_lookout *lookout, struct td_stint stint,
				     size_t limit, struct td_sightings *sightings)
{
	TD_AUTO_VEC struct td_sightings found = { 0 };
	struct td_piece piece;
	for (bool has = stint.end && td_piece_at(stint.thread, stint.end - 1, &piece);
	     has && piece.start + piece.count > stint.start && sightings->count < limit;
	     has = td_piece_before(stint.thread, &piece, &piece)) {
		found.count = 0;
		TD_TRY(scan_piece(lookout, stint, &piece, SIZE_MAX, &found));
		for (size_t i = found.count; i-- && sightings->count < limit;)
			TD_TRY(td_vec_push(sightings, found.items[i]));
	}
	return td_index_check(&stint.thread->trace->db);
}

struct td_error *td_lookout_all(struct td_lookout *lookout, size_t limit,
				struct td_sightings *sightings)
{
	// The search ends with the last of them, and does not begin if there is none.
	uint64_t left = 0;
	td_vec_each (block, &lookout->survey->blocks) {
		uint32_t tag;
		TD_TRY(find_tag(lookout, block->number, &tag));
		left += tag ? block->hits : 0;
	}
	limit = TD_MIN(limit, sightings->count + left);
	td_vec_each (thread, &lookout->survey->threads) {
		if (sightings->count < limit)
			TD_TRY(td_lookout_forward(
				lookout, (struct td_stint){ thread, 0, thread->instructions },
				limit, sightings));
	}
	return NULL;
}

struct td_error *td_judge_by_name(void *context, const struct td_block *block, uint32_t *tag)
{
	const struct td_wanted_names *wanted = context;
	*tag = block->is_entry &&
	       td_name_matches(td_survey_name(wanted->survey, block->function), wanted->patterns);
	return NULL;
}
