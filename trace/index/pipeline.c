// Every thread cuts chunks. The first also joins them, in order, whenever one is ready: the stacks
// and the index then stay in one core's cache.
#include "trace/index/pipeline.h"

#include "trace/index/plan.h"

#define SLOTS_PER_THREAD 4

struct slot {
	struct td_chunk *chunk;
	uint64_t horizon; // once the chunk is in, nothing still to come precedes this order
	bool is_cut;
};

// A chunk with cuttings that wait for those of other CPUs. A track has one at most.
struct waiting {
	struct td_chunk *chunk;
	size_t next;
};

struct pipeline {
	pthread_mutex_t lock; // guards the members down to `error`
	pthread_cond_t changed;
	struct td_plan plan;
	TD_VEC(struct slot) slots; // a ring
	uint64_t planned, joined;  // counts of chunks
	struct td_chunk *spare;	   // a list of those that are used up
	struct td_error *error;

	// For the thread that is joining.
	struct td_timeline *timeline;
	TD_VEC(struct waiting) waiting;
};

struct runner {
	struct pipeline *pipeline;
	struct td_cutter *cutter;
	bool joins;
	pthread_t thread;
};

static const struct td_cutting *head(const struct waiting *waiting)
{
	return &waiting->chunk->cuttings.items[waiting->next];
}

// Keeps a chunk for its memory, whose pages have been faulted in.
static void retire(struct pipeline *pipeline, struct td_chunk *chunk)
{
	td_chunk_clear(chunk);
	pthread_mutex_lock(&pipeline->lock);
	chunk->next_spare = pipeline->spare;
	pipeline->spare = chunk;
	pthread_mutex_unlock(&pipeline->lock);
}

// The chunk with the earliest cutting, or NULL. Retires those that are used up.
static struct waiting *earliest(struct pipeline *pipeline)
{
	struct waiting *best = NULL, *kept = pipeline->waiting.items;
	td_vec_each (waiting, &pipeline->waiting) {
		if (waiting->next == waiting->chunk->cuttings.count) {
			retire(pipeline, waiting->chunk);
			continue;
		}
		*kept = *waiting;
		if (!best || head(kept)->order < head(best)->order)
			best = kept;
		kept++;
	}
	pipeline->waiting.count = (size_t)(kept - pipeline->waiting.items);
	return best;
}

static struct td_error *join(struct pipeline *pipeline, struct slot *slot)
{
	TD_TRY(td_block_counts_add(&pipeline->timeline->counts, slot->chunk));
	TD_TRY(td_vec_push(&pipeline->waiting, (struct waiting){ slot->chunk }));
	slot->chunk = NULL;
	for (struct waiting *next;
	     (next = earliest(pipeline)) && head(next)->order <= slot->horizon; next->next++)
		TD_TRY(td_timeline_add(pipeline->timeline, next->chunk, head(next)));
	return NULL;
}

// These two are entered and left with the lock held.

static struct td_error *join_next(struct pipeline *pipeline, struct slot *slot)
{
	pthread_mutex_unlock(&pipeline->lock);
	struct td_error *err = join(pipeline, slot);
	pthread_mutex_lock(&pipeline->lock);
	slot->is_cut = false;
	pipeline->joined++;
	return err;
}

static struct td_error *cut_next(struct pipeline *pipeline, struct td_cutter *cutter)
{
	struct slot *slot = &pipeline->slots.items[pipeline->planned % pipeline->slots.count];
	TD_TRY_ALLOC(slot->chunk, pipeline->spare ?: calloc(1, sizeof(*slot->chunk)));
	pipeline->spare = TD_TAKE(slot->chunk->next_spare);
	slot->horizon = td_plan_next(&pipeline->plan, slot->chunk);
	pipeline->planned++;
	pthread_mutex_unlock(&pipeline->lock);
	struct td_error *err = td_cutter_cut(cutter, slot->chunk);
	pthread_mutex_lock(&pipeline->lock);
	slot->is_cut = true;
	return err;
}

static void *work(void *argument)
{
	struct runner *runner = argument;
	struct pipeline *pipeline = runner->pipeline;
	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->error) {
		struct slot *oldest =
			&pipeline->slots.items[pipeline->joined % pipeline->slots.count];
		uint64_t in_flight = pipeline->planned - pipeline->joined;
		bool has_more = pipeline->plan.upcoming != TD_NONE;
		struct td_error *err = NULL;
		if (runner->joins && oldest->is_cut) {
			err = join_next(pipeline, oldest);
		} else if (has_more && in_flight < pipeline->slots.count) {
			err = cut_next(pipeline, runner->cutter);
		} else if (runner->joins ? in_flight : has_more) {
			pthread_cond_wait(&pipeline->changed, &pipeline->lock);
			continue;
		} else {
			break;
		}
		if (pipeline->error)
			td_error_free(err);
		else
			pipeline->error = err;
		pthread_cond_broadcast(&pipeline->changed);
	}
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

static void pipeline_deinit(struct pipeline *pipeline)
{
	td_vec_each (slot, &pipeline->slots)
		td_chunk_free(slot->chunk);
	td_vec_each (waiting, &pipeline->waiting)
		td_chunk_free(waiting->chunk);
	for (struct td_chunk *chunk; (chunk = pipeline->spare); td_chunk_free(chunk))
		pipeline->spare = chunk->next_spare;
	td_vec_free(&pipeline->slots);
	td_vec_free(&pipeline->waiting);
	td_plan_deinit(&pipeline->plan);
}

struct td_error *td_pipeline_run(struct td_cutter *cutters, size_t count,
				 struct td_timeline *timeline)
{
	TD_CLEANUP(pipeline_deinit)
	struct pipeline pipeline = {
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.timeline = timeline,
	};
	TD_TRY(td_plan_init(&pipeline.plan, cutters->source));
	TD_TRY(td_vec_resize(&pipeline.slots, count * SLOTS_PER_THREAD));
	TD_AUTO_FREE struct runner *runners = NULL;
	TD_TRY_ALLOC(runners, calloc(count, sizeof(*runners)));
	for (size_t i = 0; i < count; i++)
		runners[i] = (struct runner){ &pipeline, &cutters[i], i == 0 };

	// If a thread cannot start, the others do its share.
	size_t started = 1;
	while (started < count &&
	       pthread_create(&runners[started].thread, NULL, work, &runners[started]) == 0)
		started++;
	work(&runners[0]);
	while (--started)
		pthread_join(runners[started].thread, NULL);
	return pipeline.error;
}
