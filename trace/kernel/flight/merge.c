#include "trace/kernel/flight/merge.h"

#include <inttypes.h>

#include "base/heap.h"

// One CPU, with its next event read ahead.
struct td_lane {
	struct td_event event;
	bool has_event;
	struct td_merge_mark mark;
	const struct td_flight_cpu *cpu;
	struct td_page_reader page;
	uint8_t *buffer; // two pages, so that an event outlives the reading of the next
	bool half;	 // the one that holds `event`
};

struct td_error *td_merge_init(struct td_merge *merge, const struct td_flight *flight,
			       const struct td_flight_instance *instance)
{
	*merge = (struct td_merge){ flight, instance };
	TD_TRY(td_flight_time_correction(flight, &merge->correction));
	if (!instance->cpus.count)
		return NULL;
	if (instance->page_size < TD_MIN_PAGE_BYTES || instance->page_size > TD_MAX_PAGE_BYTES ||
	    (flight->long_size != 4 && flight->long_size != 8))
		return td_error_new(TD_INVALID,
				    "no kernel has ring-buffer pages of %" PRIu32
				    " bytes and a long of %u; the trace is damaged",
				    instance->page_size, flight->long_size);
	TD_TRY(td_vec_resize(&merge->lanes, instance->cpus.count));
	TD_TRY(td_vec_reserve(&merge->heap, instance->cpus.count));
	for (size_t i = 0; i < instance->cpus.count; i++) {
		merge->lanes.items[i].cpu = &instance->cpus.items[i];
		if (instance->cpus.items[i].page_count)
			TD_TRY_ALLOC(merge->lanes.items[i].buffer, calloc(2, instance->page_size));
	}
	return NULL;
}

void td_merge_deinit(struct td_merge *merge)
{
	td_vec_each (lane, &merge->lanes)
		free(lane->buffer);
	td_vec_free(&merge->lanes);
	td_vec_free(&merge->heap);
}

static bool read_record(struct td_merge *merge, struct td_lane *lane)
{
	struct td_event *event = &lane->event;
	lane->has_event = td_page_next(&lane->page, &event->data);
	if (!lane->has_event) {
		merge->damaged_pages += lane->page.is_damaged;
		return false;
	}
	event->time = td_time_correct(&merge->correction, lane->page.time);
	event->type = (uint16_t)td_load(event->data.data, 2, lane->page.is_big_endian);
	event->pid = (int32_t)td_load(event->data.data + 4, 4, lane->page.is_big_endian);
	return true;
}

// Finds the first event in this page or a later one.
static struct td_error *enter_page(struct td_merge *merge, struct td_lane *lane, uint64_t number)
{
	size_t size = merge->instance->page_size;
	lane->half = !lane->half;
	lane->has_event = false;
	lane->event = (struct td_event){ .cpu = lane->cpu->id };
	for (; number < lane->cpu->page_count; number++) {
		uint8_t *data = lane->buffer + lane->half * size;
		TD_TRY(lane->cpu->read_page(lane->cpu, number, data));
		lane->page = td_page_open((struct td_bytes){ data, size }, merge->flight->long_size,
					  merge->flight->is_big_endian);
		lane->event.lost = lane->page.lost;
		if (read_record(merge, lane))
			break;
	}
	lane->mark = (struct td_merge_mark){ number, 0 };
	return NULL;
}

static struct td_error *advance(struct td_merge *merge, struct td_lane *lane)
{
	lane->mark.record++;
	lane->event.lost = 0;
	return read_record(merge, lane) ? NULL : enter_page(merge, lane, lane->mark.page + 1);
}

static bool precedes(const struct td_lane *a, const struct td_lane *b)
{
	return a->event.time != b->event.time ? a->event.time < b->event.time :
						a->event.cpu < b->event.cpu;
}

struct td_error *td_merge_seek(struct td_merge *merge, const struct td_merge_mark *marks)
{
	merge->heap.count = 0;
	merge->current_lane = NULL;
	td_vec_each (lane, &merge->lanes) {
		struct td_merge_mark mark = marks ? *marks++ : (struct td_merge_mark){ 0 };
		TD_TRY(enter_page(merge, lane, mark.page));
		for (uint64_t i = 0; i < mark.record && lane->has_event; i++)
			TD_TRY(advance(merge, lane));
		if (lane->has_event)
			td_heap_push(&merge->heap, lane, precedes);
	}
	return NULL;
}

void td_merge_tell(const struct td_merge *merge, struct td_merge_mark *marks)
{
	td_vec_each (lane, &merge->lanes)
		*marks++ = lane->mark;
}

struct td_error *td_merge_next(struct td_merge *merge, const struct td_event **ret)
{
	*ret = NULL;
	if (!merge->heap.count)
		return NULL;
	struct td_lane *lane = merge->current_lane = merge->heap.items[0];
	merge->current = lane->event;
	TD_TRY(advance(merge, lane));
	if (lane->has_event)
		td_heap_sink(&merge->heap, precedes);
	else
		td_heap_pop(&merge->heap, precedes);
	*ret = &merge->current;
	return NULL;
}

const struct td_event *td_merge_peek_cpu(const struct td_merge *merge)
{
	const struct td_lane *lane = merge->current_lane;
	return lane && lane->has_event ? &lane->event : NULL;
}

size_t td_merge_lane(const struct td_merge *merge)
{
	return (size_t)(merge->current_lane - merge->lanes.items);
}
