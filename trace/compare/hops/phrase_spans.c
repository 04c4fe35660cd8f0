// The spans of phrases, and the nests within them.
#include "trace/compare/hops/spans.h"

#define MAX_NEST_DEPTH 32

// Some transfers, while they are tried as a nest. All counts from the first.
struct trial {
	struct td_diff_nest nest;
	const struct td_diff_step *calls[MAX_NEST_DEPTH];
	uint32_t depth, lowest;
	uint32_t start, border, last_call; // offsets in the phrase
	bool has_crossed;
};

// Only for the plainest of what a scout follows.
static bool follow(struct trial *trial, const struct td_diff_step *from,
		   const struct td_diff_step *to)
{
	if (from->exit == TD_EXIT_RETURN) {
		if (!trial->depth)
			return false;
		const struct td_diff_step *call = trial->calls[--trial->depth];
		trial->lowest = TD_MIN(trial->lowest, trial->depth);
		return to->address == call->address + call->size && to->function == call->function;
	}
	if (!to->is_entry || to->has_role)
		return false;
	if (!td_exit_is_call(from->exit))
		return trial->depth &&
		       (from->exit == TD_EXIT_JUMP || from->exit == TD_EXIT_INDIRECT_JUMP);
	if (trial->depth == MAX_NEST_DEPTH)
		return false;
	trial->calls[trial->depth++] = from;
	return true;
}

static void count(struct trial *trial, const struct td_diff_step *from,
		  const struct td_diff_step *to, uint32_t offset)
{
	struct td_diff_nest *nest = &trial->nest;
	nest->returns += from->ends_leg;
	nest->compared += from->is_compared ? offset - trial->border : 0;
	trial->border = offset;
	if (td_exit_is_call(from->exit) && trial->depth == 1)
		trial->last_call = offset;
	trial->has_crossed |= from->is_compared != to->is_compared;
	if (from->is_compared && !to->is_compared)
		trial->lowest = trial->depth;
	if (from->is_compared || !to->is_compared)
		return;
	nest->factor = td_multiply_add(nest->factor, TD_HASH_BASE, 0);
	nest->weight = td_multiply_add(nest->weight, TD_HASH_BASE, 1);
	nest->depths = td_multiply_add(nest->depths, TD_HASH_BASE,
				       td_crossing(nest->compared, trial->depth, trial->lowest));
}

// Finds the longest nest at `first`, and returns its last transfer, or NULL. Calls that stay within
// left-out code count as one too.
static const struct td_phrase_transfer *find_nest(const struct td_diff_step *steps,
						  const struct td_phrase_transfer *first,
						  const struct td_phrase_transfer *end,
						  struct td_diff_nest *ret)
{
	struct trial trial = { { .factor = 1 }, .start = first->offset, .border = first->offset };
	const struct td_phrase_transfer *last = NULL;
	for (const struct td_phrase_transfer *next = first; next < end; next++) {
		const struct td_diff_step *from = &steps[next->from], *to = &steps[next->to];
		if (!follow(&trial, from, to))
			break;
		count(&trial, from, to, next->offset);
		if (trial.has_crossed && !steps[first->from].is_compared)
			break;
		if (trial.depth || (trial.nest.returns && !from->ends_leg))
			continue;
		last = next;
		*ret = trial.nest;
		ret->length = next->offset - trial.start;
		ret->last_length = next->offset - trial.last_call;
		ret->block = next->to;
	}
	return last;
}

// Replaces the nests among the transfers from `first` on. Those of left-out code change nothing.
static struct td_error *shorten(struct td_diff_spans *spans, size_t first)
{
	struct td_phrase_transfer *out = spans->transfers.items + first;
	const struct td_phrase_transfer *end = spans->transfers.items + spans->transfers.count;
	for (const struct td_phrase_transfer *next = out; next < end; next++) {
		struct td_diff_nest nest;
		const struct td_phrase_transfer *last =
			find_nest(spans->steps.items, next, end, &nest);
		if (!last) {
			*out++ = *next;
			continue;
		}
		next = last;
		if (!spans->steps.items[nest.block].is_compared)
			continue;
		*out++ = (struct td_phrase_transfer){ last->factor, last->tokens, last->offset,
						      TD_NO_BLOCK, (uint32_t)spans->nests.count };
		TD_TRY(td_vec_push(&spans->nests, nest));
	}
	spans->transfers.count = (size_t)(out - spans->transfers.items);
	return NULL;
}

struct td_error *td_diff_spans_learn_phrase(struct td_diff_spans *spans, uint32_t number)
{
	const struct td_phrases *phrases = &spans->parts->code->trace->flows.decoder->phrases;
	const struct td_phrase *phrase = &phrases->list.items[number];
	struct td_phrase_span whole = { .factor = 1,
					.first_transfer = (uint32_t)spans->transfers.count,
					.is_known = true };
	TD_TRY(td_vec_reserve(&spans->transfers, 2 * (size_t)phrase->stride_count));
	struct td_phrase_transfer *out = spans->transfers.items + whole.first_transfer;
	const struct td_diff_span *before = NULL;
	for (size_t i = 0; i < phrase->stride_count; i++) {
		uint32_t stride = phrases->strides.items[phrase->first_stride + i];
		TD_TRY(td_diff_spans_learn_stride(spans, stride));
		const struct td_diff_span *span = &spans->of_strides.items[stride];
		if (before && span->function != before->stays_in) {
			*out++ = (struct td_phrase_transfer){ whole.factor, whole.tokens,
							      whole.instructions, before->last,
							      span->first };
			whole.returns += spans->steps.items[before->last].ends_leg;
		}
		if (span->inner_count)
			*out++ = (struct td_phrase_transfer){ .offset = whole.instructions +
									span->inner_offset,
							      .from = span->inner_from,
							      .to = span->inner_to };
		whole.factor = td_multiply_add(whole.factor, span->factor, 0);
		whole.tokens = td_multiply_add(whole.tokens, span->factor, span->tokens);
		whole.instructions += span->instructions;
		before = span;
	}
	spans->transfers.count = (size_t)(out - spans->transfers.items);
	TD_TRY(shorten(spans, whole.first_transfer));
	whole.transfer_count = (uint16_t)(spans->transfers.count - whole.first_transfer);
	spans->of_phrases.items[number] = whole;
	return NULL;
}
