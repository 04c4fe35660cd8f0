#include "trace/replay/harness/survey.h"

#include <string.h>

#include "base/text.h"
#include "trace/replay/own.h"

#define STUB_SUFFIX "@plt"

static struct td_error *read_blocks(struct td_survey *survey)
{
	struct td_trace *trace = survey->trace;
	TD_AUTO_VEC TD_VEC(struct td_ran_block) ran = { 0 };
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_TRY(td_trace_read_array(trace, "blocks", &ran));
	td_vec_each (block, &ran) {
		uint32_t number = TD_NO_BLOCK;
		TD_TRY(td_blocks_get(&trace->source.blocks, block->region, block->address,
				     block->bits, &number));
		TD_TRY(td_vec_push(&survey->blocks,
				   (struct td_surveyed_block){ number, block->hits }));
		uint32_t function = td_trace_block(trace, number)->function;
		if (!number || td_map_get(&seen, function) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&seen, function, true));
		TD_TRY(td_vec_push(&survey->functions, function));
	}
	return NULL;
}

struct td_error *td_survey_take(struct td_trace *trace, struct td_survey *survey)
{
	survey->trace = trace;
	TD_TRY(td_trace_threads(trace, &survey->threads));
	TD_TRY(read_blocks(survey));
	TD_TRY(td_trace_read_array(trace, "profile", &survey->profile));
	td_vec_each (row, &survey->profile) {
		uint32_t function = 0;
		TD_TRY(td_blocks_function(&trace->source.blocks, row->module, row->entry,
					  &function));
		TD_TRY(td_vec_push(&survey->row_functions, function));
	}
	return td_index_check(&trace->db);
}

void td_survey_deinit(struct td_survey *survey)
{
	td_vec_free(&survey->threads);
	td_vec_free(&survey->blocks);
	td_vec_free(&survey->functions);
	td_vec_free(&survey->profile);
	td_vec_free(&survey->row_functions);
	td_map_free(&survey->is_own);
}

const char *td_survey_name(const struct td_survey *survey, uint32_t function)
{
	const struct td_source *source = &survey->trace->source;
	const struct td_function *known = &source->blocks.functions[function];
	// They were loaded when the function got its number.
	struct td_functions *functions = source->code.modules.items[known->module].functions;
	return td_functions_name(functions, known->number) ?: "";
}

// Against the first of `patterns`.
static bool matches_first(const char *name, const char *end, const char *pattern)
{
	const char *after_star = NULL, *retry = NULL;
	while (name < end) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = name;
		} else if (*pattern != '|' && (*pattern == *name || *pattern == '?')) {
			pattern++;
			name++;
		} else if (after_star) {
			pattern = after_star;
			name = ++retry;
		} else {
			return false;
		}
	}
	pattern += strspn(pattern, "*");
	return !*pattern || *pattern == '|';
}

static bool matches_any(const char *name, size_t length, const char *patterns)
{
	while (!matches_first(name, name + length, patterns)) {
		patterns = strchr(patterns, '|');
		if (!patterns)
			return false;
		patterns++;
	}
	return true;
}

bool td_name_matches(const char *name, const char *patterns)
{
	return name && patterns && matches_any(name, strlen(name), patterns);
}

bool td_survey_is_named(const struct td_survey *survey, uint32_t function, const char *patterns)
{
	const char *name = td_survey_name(survey, function);
	size_t suffix = td_ends_with(name, STUB_SUFFIX) ? strlen(STUB_SUFFIX) : 0;
	return patterns && matches_any(name, strlen(name) - suffix, patterns);
}

struct td_error *td_survey_is_own(struct td_survey *survey, uint32_t function, bool *ret)
{
	uint32_t known = td_map_get(&survey->is_own, function);
	*ret = known == true;
	if (known != TD_NONE)
		return NULL;
	const struct td_function *found = &survey->trace->source.blocks.functions[function];
	if (!td_ends_with(td_survey_name(survey, function), STUB_SUFFIX))
		TD_TRY(td_is_own_function(survey->trace, found->module, found->entry, ret));
	return td_map_put(&survey->is_own, function, *ret);
}

struct td_error *td_block_place(struct td_trace *trace, const struct td_block *block,
				struct td_place *ret)
{
	const struct td_region *region = td_trace_region(trace, block);
	return td_place_find(trace, region->module, td_block_last_address(block) - region->bias,
			     ret);
}

struct td_error *td_block_target(struct td_trace *trace, const struct td_block *block,
				 uint32_t *ret)
{
	const struct td_region *region = td_trace_region(trace, block);
	*ret = TD_NO_BLOCK;
	if (block->exit > TD_EXIT_CALL || block->target < region->start ||
	    block->target >= region->end)
		return NULL;
	return td_blocks_get(&trace->source.blocks, block->region, block->target, block->bits, ret);
}

void td_block_follow(const struct td_trace *trace, const struct td_block *block,
		     struct td_operands *operands)
{
	const struct td_region *region = td_trace_region(trace, block);
	struct td_bytes code = { region->bytes + (block->address - region->start),
				 TD_MIN(block->size, region->end - block->address) };
	if (block->bits == 64)
		td_operands_follow(operands, code, block->address - region->bias);
}

const struct td_elf *td_block_elf(const struct td_trace *trace, const struct td_block *block)
{
	return trace->source.code.modules.items[td_trace_region(trace, block)->module].elf;
}
