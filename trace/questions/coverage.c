// Lines and functions with their counts, as an lcov tracefile: see geninfo(1).
#include <inttypes.h>

#include "trace/questions/arguments.h"
#include "trace/questions/query.h"
#include "trace/replay/profile/coverage.h"

// lcov ends a name at a comma, and takes namesakes in a file, such as overloads, for one function.
static struct td_error *write_function(const struct td_coverage_item *item, bool has_namesake,
				       struct td_writer *out)
{
	TD_AUTO_WRITER struct td_writer name = { 0 };
	td_write_printable(&name, item->function);
	if (has_namesake)
		td_writef(&name, ":%u", item->line);
	TD_TRY(td_writer_finish(&name));
	for (char *comma = name.data; (comma = strchr(comma, ','));)
		*comma = ';';
	td_writef(out, "FN:%u,%s\nFNDA:%" PRIu64 ",%s\n", item->line, name.data, item->count,
		  name.data);
	return NULL;
}

static struct td_error *write_functions(const struct td_coverage_item *items, size_t count,
					struct td_writer *out)
{
	size_t hit = 0;
	for (size_t i = 0; i < count; i++) {
		const char *name = items[i].function;
		bool has_namesake = (i && strcmp(items[i - 1].function, name) == 0) ||
				    (i + 1 < count && strcmp(items[i + 1].function, name) == 0);
		TD_TRY(write_function(&items[i], has_namesake, out));
		hit += items[i].count > 0;
	}
	td_writef(out, "FNF:%zu\nFNH:%zu\n", count, hit);
	return NULL;
}

static struct td_error *write_file(const struct td_coverage_item *items, size_t count,
				   struct td_writer *out)
{
	size_t functions = 0, hit = 0;
	while (functions < count && items[functions].function)
		functions++;
	td_write_text(out, "TN:\nSF:");
	td_write_printable(out, items->file);
	td_write_char(out, '\n');
	TD_TRY(write_functions(items, functions, out));
	for (size_t i = functions; i < count; i++) {
		td_writef(out, "DA:%u,%" PRIu64 "\n", items[i].line, items[i].count);
		hit += items[i].count > 0;
	}
	td_writef(out, "LF:%zu\nLH:%zu\nend_of_record\n", count - functions, hit);
	return NULL;
}

static struct td_error *answer_coverage(const struct td_query *query)
{
	struct td_profile_filter filter;
	TD_TRY(td_read_profile_filter(query, &filter));
	TD_AUTO_VEC struct td_covered_code all = { 0 };
	TD_TRY(td_coverage_read(&filter, &all));
	const char *caveat = td_omissions_caveat(query->trace->omissions);
	if (caveat && all.count)
		td_writef(query->out, "# %s\n", caveat);
	for (size_t from = 0, to = 0; from < all.count && !query->out->error; from = to) {
		while (to < all.count && all.items[to].file == all.items[from].file)
			to++;
		TD_TRY(write_file(&all.items[from], to - from, query->out));
	}
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "module", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_coverage_question = {
	.path = "/v1/traces/{id}/coverage",
	.parameters = parameters,
	.formats = TD_CHOICES("lcov"),
	.on_pt = answer_coverage,
};
