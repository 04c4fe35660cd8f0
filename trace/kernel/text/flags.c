#include "trace/kernel/text/flags.h"

#include "base/text.h"
#include "base/writer.h"

// In the order of their bits.
static const char *const names[] = {
	"context_info",		"sym_offset",		"sym_addr",
	"graph_print_duration", "graph_print_overhead", "graph_print_cpu",
	"graph_print_abstime",	"graph_print_proc",	"graph_print_overrun",
};

static struct td_error *unknown_flag(const char *name)
{
	TD_AUTO_WRITER struct td_writer known = { 0 };
	for (size_t i = 0; i < TD_COUNT(names); i++)
		td_writef(&known, "%s%s", i ? ", " : "", names[i]);
	TD_TRY(td_writer_finish(&known));
	return td_error_new(TD_BAD_ARGUMENT,
			    "'%.64s' is not a flag: 'flags' takes %s, and each with 'no' before it",
			    name, known.data);
}

static struct td_error *apply(const char *name, unsigned *show)
{
	bool is_off = td_starts_with(name, "no");
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		if (!strcmp(is_off ? name + 2 : name, names[i])) {
			*show = is_off ? *show & ~(1u << i) : *show | 1u << i;
			return NULL;
		}
	}
	return unknown_flag(name);
}

struct td_error *td_show_parse(const char *list, unsigned *ret)
{
	unsigned show = TD_SHOW_CONTEXT | TD_SHOW_GRAPH_DURATION | TD_SHOW_GRAPH_OVERHEAD |
			TD_SHOW_GRAPH_CPU;
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(list ?: ""));
	char *rest;
	for (char *name = strtok_r(copy, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
		TD_TRY(apply(name, &show));
	*ret = show;
	return NULL;
}
