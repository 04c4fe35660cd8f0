#include "trace/index/coverage.h"

#include "base/search.h"

static void forget_module(struct td_coverage *coverage)
{
	td_vec_free(&coverage->steps);
	td_vec_free(&coverage->peaks);
	td_map_free(&coverage->line_by_key);
	td_map_free(&coverage->function_by_entry);
	td_map_free(&coverage->copy_by_key);
	td_map_free(&coverage->peak_by_key);
}

void td_coverage_deinit(struct td_coverage *coverage)
{
	forget_module(coverage);
	td_vec_free(&coverage->lines);
	td_vec_free(&coverage->functions);
}

void td_coverage_begin(struct td_coverage *coverage, uint32_t module,
		       const struct td_functions *symbols)
{
	forget_module(coverage);
	coverage->module = module;
	coverage->symbols = symbols;
}

// Until they are summed, steps hold differences.
struct td_error *td_coverage_add_block(struct td_coverage *coverage, struct td_address_range range,
				       uint64_t hits)
{
	TD_TRY(td_vec_push(&coverage->steps, (struct td_hit_step){ range.start, hits }));
	return td_vec_push(&coverage->steps, (struct td_hit_step){ range.end, -hits });
}

static int compare_steps(const void *a, const void *b)
{
	const struct td_hit_step *x = a, *y = b;
	return TD_COMPARE(x->address, y->address);
}

void td_coverage_sum_blocks(struct td_coverage *coverage)
{
	td_vec_sort(&coverage->steps, compare_steps);
	size_t kept = 0;
	uint64_t hits = 0;
	td_vec_each (step, &coverage->steps) {
		hits += step->hits;
		// Of the steps at one address, the last has the whole sum.
		if (kept && coverage->steps.items[kept - 1].address == step->address)
			kept--;
		coverage->steps.items[kept++] = (struct td_hit_step){ step->address, hits };
	}
	coverage->steps.count = kept;
}

static uint64_t most_hits(const struct td_coverage *coverage, uint64_t start, uint64_t end)
{
	const struct td_hit_step *steps = coverage->steps.items;
	size_t begun = td_count_leading(i, coverage->steps.count, steps[i].address <= start);
	uint64_t most = 0;
	for (size_t i = begun ? begun - 1 : 0; i < coverage->steps.count && steps[i].address < end;
	     i++)
		most = TD_MAX(most, steps[i].hits);
	return most;
}

// The number that a pair has in `map`. A new pair gets `next`.
static struct td_error *number_pair(struct td_map *map, uint32_t first, uint32_t second,
				    size_t next, uint32_t *ret)
{
	uint64_t key = (uint64_t)first << 32 | second;
	*ret = td_map_get(map, key);
	if (*ret != TD_NONE)
		return NULL;
	*ret = (uint32_t)next;
	return td_map_put(map, key, *ret);
}

static struct td_error *find_line(struct td_coverage *coverage, uint32_t file, uint32_t line,
				  uint32_t *ret)
{
	TD_TRY(number_pair(&coverage->line_by_key, file, line, coverage->lines.count, ret));
	if (*ret < coverage->lines.count)
		return NULL;
	return td_vec_push(&coverage->lines,
			   (struct td_covered_line){ coverage->module, file, line });
}

struct td_error *td_coverage_add_function(struct td_coverage *coverage, uint64_t address,
					  uint32_t file, uint32_t line)
{
	uint32_t function = td_functions_find(coverage->symbols, address).function;
	uint64_t entry = td_functions_entry(coverage->symbols, function);
	if (td_map_get(&coverage->function_by_entry, entry) != TD_NONE)
		return NULL;
	TD_TRY(td_map_put(&coverage->function_by_entry, entry,
			  (uint32_t)coverage->functions.count));
	return td_vec_push(&coverage->functions,
			   (struct td_covered_function){ .module = coverage->module,
							 .file = line ? file : 0,
							 .line = line,
							 .entry = entry });
}

struct td_error *td_coverage_add_line(struct td_coverage *coverage, uint64_t address, uint32_t file,
				      uint32_t line)
{
	uint32_t number = td_map_get(&coverage->function_by_entry, address);
	if (number != TD_NONE && !coverage->functions.items[number].file) {
		coverage->functions.items[number].file = file;
		coverage->functions.items[number].line = line;
	}
	return find_line(coverage, file, line, &number);
}

struct td_error *td_coverage_count(struct td_coverage *coverage, const struct td_line_range *range,
				   uint32_t file, uint32_t inlining)
{
	uint32_t function = td_functions_find(coverage->symbols, range->start).function;
	uint32_t line = 0, copy = 0, peak = 0;
	TD_TRY(find_line(coverage, file, range->line, &line));
	TD_TRY(number_pair(&coverage->copy_by_key, function, inlining, coverage->copy_by_key.count,
			   &copy));
	TD_TRY(number_pair(&coverage->peak_by_key, line, copy, coverage->peaks.count, &peak));
	if (peak == coverage->peaks.count)
		TD_TRY(td_vec_push(&coverage->peaks, 0));

	uint64_t before = coverage->peaks.items[peak];
	uint64_t after = TD_MAX(before, most_hits(coverage, range->start, range->end));
	coverage->peaks.items[peak] = after;
	coverage->lines.items[line].count += after - before;
	return NULL;
}

void td_coverage_write(const struct td_coverage *coverage, struct td_index_db *db)
{
	td_index_write_array(db, "covered lines", coverage->lines.items,
			     coverage->lines.count * sizeof(struct td_covered_line));
	td_index_write_array(db, "covered functions", coverage->functions.items,
			     coverage->functions.count * sizeof(struct td_covered_function));
}
