// A chunk takes three steps. It is cut, by any thread. It is joined, in order, by one thread,
// so that the stacks stay in one core's cache. Then its rows are written, in order again, by one
// thread at a time, which is the joining one only if that has nothing else to do.
#include "trace/index/pipeline.h"

#include "base/cores.h"
#include "trace/index/plan.h"

#define SLOTS_PER_THREAD 4
// A chunk of new code takes as long as dozens of others. Small ones may use these slots meanwhile.
#define SPARE_SLOTS 24
#define MAX_SPARE_BYTES (8 << 20)

#define SWAP(a, b)                       \
	do {                             \
		__auto_type held_ = (a); \
		(a) = (b);               \
		(b) = held_;             \
	} while (0)

struct slot {
	struct td_chunk *chunk;
	uint64_t horizon;      // once the chunk is in, nothing still to come precedes this order
	uint64_t bytes_before; // of the packets of all earlier chunks
	bool is_cut;
	// What is left to write, once it is joined.
	struct td_hit_list hits;
	struct td_backlog backlog;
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
	TD_VEC(struct slot) slots;	   // a ring
	uint64_t planned, joined, written; // counts of chunks
	uint64_t planned_bytes;
	bool is_writing;
	struct td_chunk *spare; // a list of those that are used up
	struct td_error *error;

	struct td_cutter *cutters; // one for each thread
	size_t thread_count;

	// For the thread that is joining.
	struct td_timeline *timeline;
	TD_VEC(struct waiting) waiting;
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

static struct slot *slot_of(struct pipeline *pipeline, uint64_t chunk)
{
	return &pipeline->slots.items[chunk % pipeline->slots.count];
}

static struct td_error *join(struct pipeline *pipeline, struct slot *slot)
{
	SWAP(slot->hits, slot->chunk->hits);
	TD_TRY(td_vec_push(&pipeline->waiting, (struct waiting){ slot->chunk }));
	slot->chunk = NULL;
	for (struct waiting *next;
	     (next = earliest(pipeline)) && head(next)->order <= slot->horizon; next->next++)
		TD_TRY(td_timeline_add(pipeline->timeline, next->chunk, head(next)));
	SWAP(slot->backlog, pipeline->timeline->backlog);
	return NULL;
}

// These three are entered and left with the lock held.

static struct td_error *write_next(struct pipeline *pipeline)
{
	struct td_timeline *timeline = pipeline->timeline;
	uint64_t number = pipeline->written;
	struct slot *slot = slot_of(pipeline, number);
	pipeline->is_writing = true;
	pthread_mutex_unlock(&pipeline->lock);
	struct td_error *err =
		td_block_counts_add(&timeline->counts, (uint32_t)number, &slot->hits) ?:
			td_backlog_write(&slot->backlog, timeline->db);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->is_writing = false;
	pipeline->written++;
	return err;
}

static struct td_error *join_next(struct pipeline *pipeline)
{
	struct slot *slot = slot_of(pipeline, pipeline->joined);
	pthread_mutex_unlock(&pipeline->lock);
	struct td_error *err = join(pipeline, slot);
	pthread_mutex_lock(&pipeline->lock);
	slot->is_cut = false;
	pipeline->joined++;
	return err;
}

static struct td_error *cut_next(struct pipeline *pipeline, struct td_cutter *cutter)
{
	struct slot *slot = slot_of(pipeline, pipeline->planned);
	TD_TRY_ALLOC(slot->chunk, pipeline->spare ?: calloc(1, sizeof(*slot->chunk)));
	pipeline->spare = TD_TAKE(slot->chunk->next_spare);
	slot->horizon = td_plan_next(&pipeline->plan, slot->chunk);
	slot->bytes_before = pipeline->planned_bytes;
	pipeline->planned_bytes += slot->chunk->end - slot->chunk->begin;
	slot->chunk->zone = (uint32_t)pipeline->planned++;
	pthread_mutex_unlock(&pipeline->lock);
	struct td_error *err = td_cutter_cut(cutter, slot->chunk);
	pthread_mutex_lock(&pipeline->lock);
	slot->is_cut = true;
	return err;
}

static bool has_free_slot(struct pipeline *pipeline)
{
	uint64_t in_flight = pipeline->planned - pipeline->written;
	return in_flight < pipeline->slots.count - SPARE_SLOTS ||
	       (in_flight < pipeline->slots.count &&
		pipeline->planned_bytes - slot_of(pipeline, pipeline->written)->bytes_before <
			MAX_SPARE_BYTES);
}

// The first turn can do all the work, should no other thread start.
static struct td_error *work(void *context, unsigned thread, size_t turn)
{
	struct pipeline *pipeline = context;
	bool joins = turn == 0, leaves_writing = joins && pipeline->thread_count > 1;
	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->error) {
		uint64_t in_flight = pipeline->planned - pipeline->written;
		bool has_more = pipeline->plan.upcoming != TD_NONE;
		bool can_cut = has_more && has_free_slot(pipeline);
		bool can_write = pipeline->written < pipeline->joined && !pipeline->is_writing;
		struct td_error *err = NULL;
		if (joins && slot_of(pipeline, pipeline->joined)->is_cut) {
			err = join_next(pipeline);
		} else if (can_write && !(leaves_writing && can_cut)) {
			err = write_next(pipeline);
		} else if (can_cut) {
			err = cut_next(pipeline, &pipeline->cutters[thread]);
		} else if (has_more || in_flight) {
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
	td_vec_each (slot, &pipeline->slots) {
		td_chunk_free(slot->chunk);
		td_vec_free(&slot->hits);
		td_backlog_deinit(&slot->backlog);
	}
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
		.cutters = cutters,
		.thread_count = count,
		.timeline = timeline,
	};
	TD_TRY(td_plan_init(&pipeline.plan, cutters->source));
	TD_TRY(td_vec_resize(&pipeline.slots, count * SLOTS_PER_THREAD + SPARE_SLOTS));
	return td_parallel_for(count, (unsigned)count, work, &pipeline) ?: pipeline.error;
}
