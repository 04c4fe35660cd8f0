#include "trace/pt/walker/phrases.h"

#include <string.h>

#define MAX_PHRASES (TD_PHRASE_SLOTS / 2)
#define MAX_STRIDES (64 * MAX_PHRASES)
// Making one costs as much as following its packets a few times.
#define SIGHTINGS_TO_MAKE 8

struct td_error *td_phrases_prepare(struct td_phrases *phrases)
{
	if (!phrases->slots)
		TD_TRY_ALLOC(phrases->slots,
			     calloc(TD_PHRASE_SLOTS + TD_PHRASE_PROBES, sizeof(*phrases->slots)));
	return NULL;
}

void td_phrases_deinit(struct td_phrases *phrases)
{
	td_vec_free(&phrases->list);
	td_vec_free(&phrases->strides);
	free(TD_TAKE(phrases->slots));
	phrases->generation++;
}

bool td_phrases_are_full(const struct td_phrases *phrases)
{
	return phrases->list.count >= MAX_PHRASES || phrases->strides.count >= MAX_STRIDES;
}

static struct td_phrase_slot *find_free_slot(const struct td_phrases *phrases, uint64_t hash)
{
	struct td_phrase_slot *home = td_phrases_home(phrases, hash);
	for (struct td_phrase_slot *slot = home; slot < home + TD_PHRASE_PROBES; slot++)
		if (!slot->tag)
			return slot;
	return NULL;
}

void td_phrases_count(struct td_phrases *phrases, struct td_phrase_miss *miss)
{
	struct td_phrase_slot *home = td_phrases_home(phrases, miss->hash);
	bool is_repeat = home->sighted_tag == td_phrase_tag(miss->hash);
	home->sighted_tag = td_phrase_tag(miss->hash);
	unsigned sightings = is_repeat ? home->sightings + 1U : 1;
	home->sightings = (uint16_t)(sightings % SIGHTINGS_TO_MAKE);
	miss->wants_phrase = !home->sightings && !td_phrases_are_full(phrases) &&
			     find_free_slot(phrases, miss->hash);
}

struct td_error *td_phrases_add(struct td_phrases *phrases, const struct td_phrase_miss *miss,
				struct td_phrase *phrase, const uint32_t *strides)
{
	phrase->key = miss->key;
	phrase->first_stride = (uint32_t)phrases->strides.count;
	TD_TRY(td_vec_reserve(&phrases->strides, phrase->stride_count));
	memcpy(phrases->strides.items + phrase->first_stride, strides,
	       phrase->stride_count * sizeof(*strides));
	phrases->strides.count += phrase->stride_count;
	TD_TRY(td_vec_push(&phrases->list, *phrase));
	struct td_phrase_slot *slot = find_free_slot(phrases, miss->hash);
	slot->tag = td_phrase_tag(miss->hash);
	slot->number = (uint16_t)(phrases->list.count - 1);
	return NULL;
}
