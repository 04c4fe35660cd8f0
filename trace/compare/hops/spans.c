#include "trace/compare/hops/spans.h"

#include "trace/index/stack/transfer.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"

void td_diff_spans_deinit(struct td_diff_spans *spans)
{
	td_vec_free(&spans->steps);
	td_vec_free(&spans->of_blocks);
	td_vec_free(&spans->of_strides);
	td_vec_free(&spans->of_phrases);
	td_vec_free(&spans->transfers);
	td_vec_free(&spans->nests);
}

struct td_error *td_diff_spans_cover(struct td_diff_spans *spans)
{
	struct td_trace *trace = spans->parts->code->trace;
	const struct td_decoder *decoder = trace->flows.decoder;
	if (spans->stride_generation != decoder->strides.generation)
		spans->of_strides.count = 0;
	if (spans->phrase_generation != decoder->phrases.generation)
		spans->of_phrases.count = spans->transfers.count = spans->nests.count = 0;
	spans->stride_generation = decoder->strides.generation;
	spans->phrase_generation = decoder->phrases.generation;
	uint32_t count = td_blocks_count(&trace->source.blocks);
	TD_TRY(td_vec_resize(&spans->steps, count));
	TD_TRY(td_vec_resize(&spans->of_blocks, count));
	TD_TRY(td_vec_resize(&spans->of_strides, decoder->strides.list.count));
	return td_vec_resize(&spans->of_phrases, decoder->phrases.list.count);
}

// All that a comparison reads of a part's instructions, but for their places.
static uint64_t token_of(const struct td_diff_part *part, bool is_last)
{
	uint64_t choice = is_last ? (uint64_t)part->is_choice << 1 | part->is_own_choice : 0;
	return td_key_mix(part->line, (uint64_t)part->is_edited << 2 | choice);
}

// It goes by instructions, for a PSB or an interrupt may cut a block anywhere.
static struct td_error *hash_block(struct td_diff_parts *parts, uint32_t number,
				   const struct td_diff_function *function,
				   struct td_diff_span *span)
{
	const struct td_diff_code *code = parts->code;
	const struct td_block *block = td_trace_block(code->trace, number);
	const struct td_diff_module *module = &code->modules.items[function->module];
	// In one build with no edits, the address says all, and to cut parts takes long.
	struct td_diff_block parted = {
		function, module->build, block->address - td_trace_region(code->trace, block)->bias
	};
	if (module->way != TD_DIFF_BY_ADDRESS || code->matches.count)
		TD_TRY(td_diff_parts_get(parts, number, &parted));
	uint64_t owner =
		td_key_mix(td_key_mix(function->key, function->own_key), function->is_compared);
	for (uint32_t i = 0, part = parted.first_part; i < block->count;
	     parted.offset += block->lengths[i++]) {
		bool is_last = i + 1 == block->count;
		uint64_t token = td_key_mix(td_diff_site(parted.shape, parted.offset), owner);
		uint64_t exit = is_last ? block->exit : TD_EXIT_FALL, length = block->lengths[i];
		token = td_key_mix(token, length << 16 | exit << 8 | (!i && block->is_entry));
		if (parted.part_count) {
			part += i == parts->list.items[part].end;
			token = td_key_mix(token, token_of(&parts->list.items[part], is_last));
		}
		span->factor = td_multiply_add(span->factor, TD_HASH_BASE, 0);
		span->tokens =
			td_multiply_add(span->tokens, TD_HASH_BASE, token % TD_HASH_MODULUS ?: 1);
	}
	return NULL;
}

struct td_error *td_diff_spans_learn_block(struct td_diff_spans *spans, uint32_t number)
{
	struct td_diff_parts *parts = spans->parts;
	if (spans->of_blocks.items[number].blocks)
		return NULL;
	const struct td_block *block = td_trace_block(parts->code->trace, number);
	const struct td_function *place =
		&parts->code->trace->source.blocks.functions[block->function];
	const struct td_diff_function *function =
		td_diff_code_function(parts->code, place->module, place->entry);
	spans->steps.items[number] = (struct td_diff_step){
		.address = block->address,
		.function = block->function,
		.size = block->size,
		.exit = block->exit,
		.is_compared = function,
		.is_entry = block->is_entry,
		.has_role = block->role != TD_STACK_ROLE_NONE,
		.ends_leg = block->exit == TD_EXIT_RETURN && function && function->is_compared,
	};
	struct td_diff_span span = {
		.factor = 1,
		.first = number,
		.last = number,
		.function = block->function,
		.stays_in = td_exit_moves_stack(block->exit) ? TD_NONE : block->function,
		.instructions = block->count,
		.blocks = 1,
	};
	if (function)
		TD_TRY(hash_block(parts, number, function, &span));
	spans->of_blocks.items[number] = span;
	return NULL;
}

struct td_error *td_diff_spans_learn_stride(struct td_diff_spans *spans, uint32_t number)
{
	if (spans->of_strides.items[number].blocks)
		return NULL;
	const struct td_stride *stride =
		&spans->parts->code->trace->flows.decoder->strides.list.items[number];
	TD_TRY(td_diff_spans_learn_block(spans, stride->blocks[0]));
	struct td_diff_span span = spans->of_blocks.items[stride->blocks[0]];
	for (; span.blocks < stride->count; span.blocks++) {
		TD_TRY(td_diff_spans_learn_block(spans, stride->blocks[span.blocks]));
		const struct td_diff_span *more =
			&spans->of_blocks.items[stride->blocks[span.blocks]];
		if (more->function != span.stays_in) {
			span.inner_from = span.last;
			span.inner_to = more->first;
			span.inner_offset = span.instructions;
			span.inner_count = 1;
		}
		span.factor = td_multiply_add(span.factor, more->factor, 0);
		span.tokens = td_multiply_add(span.tokens, more->factor, more->tokens);
		span.last = more->last;
		span.stays_in = more->stays_in;
		span.instructions += more->instructions;
	}
	spans->of_strides.items[number] = span;
	return NULL;
}
