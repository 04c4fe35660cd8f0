#include "trace/kernel/index/chunks.h"

#include <inttypes.h>

#include "trace/index/function_names.h"
#include "trace/kernel/flight/merge.h"
#include "trace/kernel/index/functions.h"
#include "trace/kernel/index/schema.h"
#include "trace/kernel/index/stored_flight.h"

struct buffer_total {
	uint64_t events, lost;
};

struct builder {
	struct td_index_db *db;
	struct td_flight flight;
	TD_VEC(bool) has_format; // by type
	uint64_t events, unknown_events, damaged_pages;
	struct td_traced_functions functions;

	// Of the current instance.
	struct td_merge merge;
	uint64_t latest_time;
	TD_VEC(struct td_merge_mark) marks;
	TD_VEC(struct buffer_total) totals;

	// Of the current chunk.
	TD_VEC(struct td_event_tally) tallies;
	struct td_map tally_by_key;
};

static void builder_deinit(struct builder *builder)
{
	td_merge_deinit(&builder->merge);
	td_traced_functions_deinit(&builder->functions);
	td_flight_deinit(&builder->flight);
	td_vec_free(&builder->has_format);
	td_vec_free(&builder->marks);
	td_vec_free(&builder->totals);
	td_vec_free(&builder->tallies);
	td_map_free(&builder->tally_by_key);
}

static struct td_error *count_event(struct builder *builder, const struct td_event *event)
{
	size_t lane = td_merge_lane(&builder->merge);
	builder->totals.items[lane].events++;
	if (event->lost != TD_LOST_UNKNOWN)
		builder->totals.items[lane].lost += event->lost;
	builder->latest_time = TD_MAX(builder->latest_time, event->time);
	builder->unknown_events += !builder->has_format.items[event->type];

	uint64_t key = (uint64_t)lane << 48 | (uint64_t)event->type << 32 | (uint32_t)event->pid;
	uint32_t number = td_map_get(&builder->tally_by_key, key);
	if (number == TD_NONE) {
		number = (uint32_t)builder->tallies.count;
		TD_TRY(td_map_put(&builder->tally_by_key, key, number));
		TD_TRY(td_vec_push(&builder->tallies,
				   (struct td_event_tally){ event->cpu, event->pid, event->type }));
	}
	builder->tallies.items[number].count++;
	return NULL;
}

static struct td_error *build_chunk(struct builder *builder, size_t instance, uint64_t number)
{
	td_merge_tell(&builder->merge, builder->marks.items);
	builder->tallies.count = 0;
	td_map_free(&builder->tally_by_key);
	uint64_t count = 0;
	for (; count < TD_CHUNK_EVENTS && builder->merge.heap.count; count++) {
		const struct td_event *event;
		TD_TRY(td_merge_next(&builder->merge, &event));
		TD_TRY(count_event(builder, event));
		TD_TRY(td_traced_functions_note(&builder->functions, event));
	}
	builder->events += count;

	struct td_index_row row =
		td_index_prepare(builder->db, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", instance,
				 number, builder->latest_time, count);
	td_index_bind_blob(&row, builder->tallies.items,
			   builder->tallies.count * sizeof(struct td_event_tally));
	td_index_finish(&row);
	row = td_index_prepare(builder->db, "INSERT INTO chunk_marks VALUES (?, ?, ?)", instance,
			       number);
	td_index_bind_blob(&row, builder->marks.items,
			   builder->marks.count * sizeof(struct td_merge_mark));
	td_index_finish(&row);
	return td_index_check(builder->db);
}

static struct td_error *build_instance(struct builder *builder, size_t number)
{
	const struct td_flight_instance *instance = &builder->flight.instances.items[number];
	td_traced_functions_enter(&builder->functions, instance);
	td_merge_deinit(&builder->merge);
	TD_TRY(td_merge_init(&builder->merge, &builder->flight, instance));
	TD_TRY(td_merge_seek(&builder->merge, NULL));
	builder->latest_time = builder->totals.count = 0;
	TD_TRY(td_vec_resize(&builder->marks, instance->cpus.count));
	TD_TRY(td_vec_resize(&builder->totals, instance->cpus.count));
	for (uint64_t chunk = 0; builder->merge.heap.count; chunk++)
		TD_TRY(build_chunk(builder, number, chunk));
	builder->damaged_pages += builder->merge.damaged_pages;
	for (size_t i = 0; i < instance->cpus.count; i++)
		td_index_run(builder->db, "REPLACE INTO buffer_totals VALUES (?, ?, ?, ?)", number,
			     instance->cpus.items[i].id, builder->totals.items[i].events,
			     builder->totals.items[i].lost);
	return td_index_check(builder->db);
}

static struct td_error *warn(const struct builder *builder, struct td_warnings *warnings)
{
	if (builder->damaged_pages)
		TD_TRY(td_warn(warnings, "damaged-pages",
			       "damaged ring-buffer pages: %" PRIu64
			       "; the events after the damage in each are left out",
			       builder->damaged_pages));
	if (builder->unknown_events)
		TD_TRY(td_warn(warnings, "missing-formats",
			       "events without a format, and so without a name or fields: %" PRIu64
			       "; a tracefs folder needs its events/SYSTEM/NAME/format files",
			       builder->unknown_events));
	return NULL;
}

struct td_error *td_chunks_build(struct td_index_db *db, struct td_index_summary *summary)
{
	TD_CLEANUP(builder_deinit) struct builder builder = { db };
	TD_TRY(td_flight_load(db, &builder.flight));
	TD_TRY(td_traced_functions_init(&builder.functions, &builder.flight));
	TD_TRY(td_vec_resize(&builder.has_format, TD_EVENT_TYPES));
	td_vec_each (format, &builder.flight.formats)
		builder.has_format.items[td_flight_format_type(format)] = true;
	for (size_t i = 0; i < builder.flight.instances.count; i++)
		TD_TRY(build_instance(&builder, i));
	summary->events = builder.events;
	TD_TRY(td_function_names_keep(&builder.functions.names, summary));
	return warn(&builder, &summary->warnings);
}
