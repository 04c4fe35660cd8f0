#include "trace/kernel/layers/go/sites.h"

#include "trace/symbols/lines.h"

static uint64_t key_of(uint64_t address, bool is_return)
{
	return address << 1 | is_return;
}

struct td_error *td_go_sites_add(struct td_go_sites *sites, uint64_t address, bool is_return,
				 uint32_t *ret)
{
	struct td_go_site site = { address };
	site.function = td_go_function(sites->program, address, &site.entry);
	// A goroutine that has not begun stands at its function's first instruction.
	site.is_return = is_return && site.function && address != site.entry;
	*ret = td_map_get(&sites->by_key, key_of(address, site.is_return));
	if (*ret != TD_NONE)
		return NULL;
	site.frame_size = site.function ? td_go_frame_size(sites->program, address) : 0;
	*ret = (uint32_t)sites->list.count;
	TD_TRY(td_vec_push(&sites->list, site));
	return td_map_put(&sites->by_key, key_of(address, site.is_return), *ret);
}

static struct td_error *keep(struct td_go_sites *sites, const char **text)
{
	uint32_t number = 0;
	if (!*text)
		return NULL;
	TD_TRY(td_names_intern(&sites->strings, *text, &number));
	*text = sites->strings.list.items[number];
	return NULL;
}

static struct td_error *describe(struct td_go_sites *sites, struct td_go_site *site,
				 const struct td_line_range *range)
{
	site->first_frame = sites->frames.count;
	site->frame_count = range->inline_count + 1;
	for (size_t i = 0; i <= range->inline_count; i++) {
		bool is_inlined = i < range->inline_count;
		struct td_layer_frame frame = {
			.function = is_inlined ? range->inlines[i].function : site->function,
			.offset = site->address - site->entry,
			.file = i ? range->inlines[i - 1].call_file : range->file,
			.line = i ? range->inlines[i - 1].call_line : range->line,
			.is_inlined = is_inlined,
		};
		TD_TRY(keep(sites, &frame.function));
		TD_TRY(keep(sites, &frame.file));
		TD_TRY(td_vec_push(&sites->frames, frame));
	}
	return NULL;
}

// Each range is one byte. It gives the position of its own site, and of the one that returns next.
static struct td_error *take_range(void *context, const struct td_line_range *range)
{
	struct td_go_sites *sites = context;
	for (unsigned is_return = 0; is_return <= 1; is_return++) {
		uint32_t site =
			td_map_get(&sites->by_key, key_of(range->start + is_return, is_return));
		if (site != TD_NONE)
			TD_TRY(describe(sites, &sites->list.items[site], range));
	}
	return NULL;
}

static int by_start(const void *a, const void *b)
{
	const struct td_address_range *x = a, *y = b;
	return TD_COMPARE(x->start, y->start);
}

struct td_error *td_go_sites_describe(struct td_go_sites *sites)
{
	TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
	td_vec_each (site, &sites->list) {
		uint64_t at = site->address - site->is_return;
		bool is_twin =
			site->is_return && td_map_get(&sites->by_key, key_of(at, false)) != TD_NONE;
		if (!is_twin)
			TD_TRY(td_vec_push(&wanted, (struct td_address_range){ at, at + 1 }));
	}
	td_vec_sort(&wanted, by_start);
	TD_TRY(td_lines_visit(sites->program->debug, wanted.items, wanted.count,
			      &(struct td_line_visitor){ take_range, sites }));
	td_vec_each (site, &sites->list)
		if (!site->frame_count)
			TD_TRY(describe(sites, site, &(struct td_line_range){ 0 }));
	return NULL;
}

void td_go_sites_deinit(struct td_go_sites *sites)
{
	td_vec_free(&sites->list);
	td_vec_free(&sites->frames);
	td_map_free(&sites->by_key);
	td_names_deinit(&sites->strings);
}
