#include "trace/compare/diff.h"

#include "trace/compare/follow.h"
#include "trace/compare/matching.h"

static struct td_error *match_code(struct td_diff_pair *pair)
{
	TD_TRY(td_diff_code_load(&pair->here, pair->there.trace));
	TD_TRY(td_diff_code_load(&pair->there, pair->here.trace));
	TD_TRY(td_lines_match(&pair->here, &pair->there));
	TD_TRY(td_diff_code_key_lines(&pair->here));
	return td_diff_code_key_lines(&pair->there);
}

struct td_error *td_diff_init(struct td_diff *diff, struct td_trace *trace,
			      struct td_trace *const *others, size_t other_count,
			      const struct td_diff_scope *scope)
{
	for (size_t i = 0; i < other_count; i++) {
		struct td_diff_pair pair = { { trace, scope }, { others[i], scope } };
		TD_TRY(td_vec_push(&diff->pairs, pair));
		TD_TRY(match_code(td_vec_last(&diff->pairs)));
	}
	return NULL;
}

void td_diff_deinit(struct td_diff *diff)
{
	td_vec_each (pair, &diff->pairs) {
		td_diff_spans_deinit(&pair->spans[0]);
		td_diff_spans_deinit(&pair->spans[1]);
		td_diff_parts_deinit(&pair->here_parts);
		td_diff_parts_deinit(&pair->there_parts);
		td_diff_code_deinit(&pair->here);
		td_diff_code_deinit(&pair->there);
	}
	td_vec_free(&diff->pairs);
}

static enum td_diff_way loosest_way(const struct td_diff_code *code)
{
	enum td_diff_way way = TD_DIFF_LEFT_OUT;
	td_vec_each (module, &code->modules)
		way = module->ran ? TD_MAX(way, module->way) : way;
	return way;
}

enum td_diff_way td_diff_loosest_way(const struct td_diff_pair *pair)
{
	enum td_diff_way here = loosest_way(&pair->here), there = loosest_way(&pair->there);
	return TD_MAX(here, there);
}

struct td_error *td_diff_compare(struct td_diff_pair *pair, struct td_comparison *comparison)
{
	pair->here_parts.code = &pair->here;
	pair->there_parts.code = &pair->there;
	pair->spans[0].parts = &pair->here_parts;
	pair->spans[1].parts = &pair->there_parts;
	TD_CLEANUP(td_path_deinit)
	struct td_path here = { &pair->here_parts, comparison->walks_all };
	TD_CLEANUP(td_path_deinit)
	struct td_path there = { &pair->there_parts, comparison->walks_all };
	TD_TRY(td_path_start(&here, &comparison->here));
	TD_TRY(td_path_start(&there, &comparison->there));
	return td_paths_follow(&here, &there, pair->spans, comparison);
}

void td_comparison_deinit(struct td_comparison *comparison)
{
	td_vec_free(&comparison->divergences);
}

static bool has_run(const struct td_diff_code *code, const struct td_diff_line *line_of_other)
{
	return td_map_get(&code->line_by_key, line_of_other->key) != TD_NONE;
}

// A key holds only within one pair.
static uint64_t identity_of(const struct td_diff_line *line)
{
	return td_line_identity(td_key_of(line->file), line->line);
}

struct td_error *td_diff_only_here(const struct td_diff *diff, struct td_diff_lines *lines)
{
	TD_CLEANUP(td_map_free) struct td_map settled = { 0 }; // another ran it, or it is listed
	td_vec_each (pair, &diff->pairs) {
		td_vec_each (line, &pair->here.lines) {
			if (has_run(&pair->there, line))
				TD_TRY(td_map_put(&settled, identity_of(line), 0));
		}
	}
	td_vec_each (pair, &diff->pairs) {
		td_vec_each (line, &pair->here.lines) {
			if (td_map_get(&settled, identity_of(line)) != TD_NONE)
				continue;
			TD_TRY(td_map_put(&settled, identity_of(line), 0));
			TD_TRY(td_vec_push(&lines->list, *line));
		}
	}
	td_vec_sort(&lines->list, td_diff_line_compare);
	return NULL;
}

struct td_error *td_diff_only_there(const struct td_diff_pair *pair, struct td_diff_lines *lines)
{
	td_vec_each (line, &pair->there.lines) {
		if (!has_run(&pair->here, line))
			TD_TRY(td_vec_push(&lines->list, *line));
	}
	return NULL;
}

void td_diff_lines_deinit(struct td_diff_lines *lines)
{
	td_vec_free(&lines->list);
}
