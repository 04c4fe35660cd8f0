// Every exact filter is a term, and `terms` lists each term's traces in order. A page walks the
// sparsest term's list and probes the others, so it reads no trace that it does not return. A
// search for text scans `texts`, which is narrow.
#include "store/catalog/search.h"

#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "base/text.h"
#include "base/writer.h"
#include "store/build_id.h"
#include "store/catalog/functions.h"
#include "store/catalog/pager.h"
#include "store/catalog/traces.h"

// A term is judged by how far back its newest traces reach.
#define SAMPLE_TRACES 200
#define MAX_TERMS (TD_MAX_TAGS + 2)
// The parameters of a query that come before those of its terms.
#define FIXED_VALUES 6
#define HAS_FUNCTION TD_SQL_HAS_FUNCTION("$4", "$5", "$6")
// No id, name or tag is longer.
#define MAX_TEXT_BYTES (TD_MAX_TAG_KEY_BYTES + 1 + TD_MAX_TAG_VALUE_BYTES)

void td_catalog_add_term(struct td_tx *tx, int64_t trace, const char *kind, const char *term)
{
	if (term)
		td_sql_run(tx, "INSERT INTO terms VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
			   td_sql_text(kind), td_sql_text(term), td_sql_int(trace));
}

void td_catalog_clear_terms(struct td_tx *tx, int64_t trace, const char *kind)
{
	td_sql_run(tx, "DELETE FROM terms WHERE trace = $1 AND kind = $2", td_sql_int(trace),
		   td_sql_text(kind));
}

// Writes the text in lower case, which databases disagree about. A backslash goes before each
// character of `escaped`.
static void write_folded(struct td_writer *out, const char *text, const char *escaped)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);
	for (size_t length; *text; text += length) {
		mbstate_t state = { 0 };
		wchar_t wide;
		length = mbrtowc(&wide, text, strnlen(text, 4), &state);
		if (strchr(escaped, *text))
			td_write_char(out, '\\');
		if (length > 4) {
			td_write_char(out, *text);
			length = 1;
		} else {
			td_writef(out, "%lc", towlower((wint_t)wide));
		}
	}
	uselocale(before);
	if (utf8)
		freelocale(utf8);
}

void td_catalog_index_labels(struct td_tx *tx, int64_t trace)
{
	TD_AUTO_WRITER struct td_writer labels = { 0 };
	td_sql_each(row, tx, "SELECT id, name FROM traces WHERE trace = $1", td_sql_int(trace))
		td_writef(&labels, "%s\n%s", td_row_text(&row, 0), td_row_text(&row, 1));

	td_catalog_clear_terms(tx, trace, TD_TERM_KEY);
	td_catalog_clear_terms(tx, trace, TD_TERM_TAG);
	td_sql_each(row, tx, "SELECT key, value, key || $2 || value FROM tags WHERE trace = $1",
		    td_sql_int(trace), td_sql_text("\n"))
	{
		td_writef(&labels, "\n%s:%s", td_row_text(&row, 0), td_row_text(&row, 1));
		td_catalog_add_term(tx, trace, TD_TERM_KEY, td_row_text(&row, 0));
		td_catalog_add_term(tx, trace, TD_TERM_TAG, td_row_text(&row, 2));
	}
	td_tx_fail(tx, td_writer_finish(&labels));
	if (tx->error)
		return;

	TD_AUTO_WRITER struct td_writer folded = { 0 };
	write_folded(&folded, labels.data, "");
	td_tx_fail(tx, td_writer_finish(&folded));
	td_sql_run(
		tx,
		"INSERT INTO texts VALUES ($1, $2) ON CONFLICT (trace) DO UPDATE SET folded = $2",
		td_sql_int(trace), td_sql_text(folded.data));
}

struct term {
	const char *kind;
	char *text;
};

struct search {
	struct term terms[MAX_TERMS];
	size_t term_count;
	struct td_writer pattern; // for LIKE; empty for none
	bool has_function;
	struct td_function_bit function;
};

static void search_deinit(struct search *search)
{
	for (size_t i = 0; i < search->term_count; i++)
		free(search->terms[i].text);
	td_writer_deinit(&search->pattern);
}

// Takes `text` over.
static struct td_error *require(struct search *search, const char *kind, char *text)
{
	if (!text)
		return td_error_no_memory();
	search->terms[search->term_count++] = (struct term){ kind, text };
	return NULL;
}

// People copy build ids from LLDB, with capitals and dashes, but "face" may be a module's name.
static char *module_term(struct td_tx *tx, const char *module)
{
	struct td_build_id id;
	bool is_id = td_build_id_parse(module, &id) &&
		     !td_sql_run(tx, "SELECT 1 FROM terms WHERE kind = $1 AND term = $2 LIMIT 1",
				 td_sql_text(TD_TERM_MODULE), td_sql_text(module));
	return strdup(is_id ? id.hex : module);
}

static struct td_error *read_filter(struct td_tx *tx, const struct td_trace_filter *filter,
				    struct search *search)
{
	if (filter->tag_count > TD_MAX_TAGS)
		return td_error_new(TD_BAD_ARGUMENT, "a filter may have %d tags at most",
				    TD_MAX_TAGS);
	for (size_t i = 0; i < filter->tag_count; i++) {
		const struct td_tag *tag = &filter->tags[i];
		if (tag->value)
			TD_TRY(require(search, TD_TERM_TAG,
				       td_format("%s\n%s", tag->key, tag->value)));
		else
			TD_TRY(require(search, TD_TERM_KEY, strdup(tag->key)));
	}
	if (filter->module)
		TD_TRY(require(search, TD_TERM_MODULE, module_term(tx, filter->module)));
	if (filter->state)
		TD_TRY(require(search, TD_TERM_STATE, strdup(filter->state)));
	if (!filter->text || !*filter->text)
		return NULL;
	td_write_char(&search->pattern, '%');
	write_folded(&search->pattern, filter->text, "%_\\");
	td_write_char(&search->pattern, '%');
	return td_writer_finish(&search->pattern);
}

static void put_sparsest_first(struct td_tx *tx, struct search *search, uint64_t newest)
{
	int64_t furthest = INT64_MAX;
	for (size_t i = 0; search->term_count > 1 && i < search->term_count; i++) {
		struct term term = search->terms[i];
		int64_t reach = td_sql_run(
			tx,
			"SELECT trace FROM terms WHERE kind = $1 AND term = $2 AND trace <= $3 "
			"ORDER BY trace DESC LIMIT 1 OFFSET $4",
			td_sql_text(term.kind), td_sql_text(term.text), td_sql_int(newest),
			td_sql_int(SAMPLE_TRACES));
		if (reach < furthest) {
			furthest = reach;
			search->terms[i] = search->terms[0];
			search->terms[0] = term;
		}
	}
}

// $1 is the newest trace, $2 the limit, $3 the pattern, and $4 to $6 the function's bit. Each
// term's kind and text follow.
static void write_query(struct td_writer *sql, const struct search *search)
{
	if (search->term_count)
		td_write_text(sql, "SELECT trace FROM terms f WHERE kind = $7 AND term = $8 AND ");
	else if (search->has_function)
		td_write_text(sql,
			      "SELECT trace FROM trace_functions f WHERE " HAS_FUNCTION " AND ");
	else
		td_write_text(sql, "SELECT trace FROM texts f WHERE ");
	td_write_text(sql, "trace <= $1");
	for (size_t i = 1; i < search->term_count; i++)
		td_writef(sql,
			  " AND EXISTS (SELECT 1 FROM terms"
			  " WHERE kind = $%zu AND term = $%zu AND trace = f.trace)",
			  FIXED_VALUES + 1 + 2 * i, FIXED_VALUES + 2 + 2 * i);
	if (search->term_count && search->has_function)
		td_write_text(sql, " AND EXISTS (SELECT 1 FROM trace_functions WHERE " HAS_FUNCTION
				   " AND trace = f.trace)");
	if (search->pattern.size)
		td_writef(sql, " AND %s LIKE $3 ESCAPE '\\'",
			  search->term_count || search->has_function ?
				  "(SELECT folded FROM texts WHERE trace = f.trace)" :
				  "folded");
	td_write_text(sql, " ORDER BY trace DESC LIMIT $2");
}

void td_catalog_list_traces(struct td_tx *tx, const struct td_trace_filter *filter,
			    struct td_page *page, td_trace_visitor *visit, void *context)
{
	struct td_pager pager = td_pager_start(page);
	if (filter->text && (strlen(filter->text) > MAX_TEXT_BYTES || strchr(filter->text, '\n')))
		return;
	uint64_t newest = pager.cursor ? pager.cursor : INT64_MAX;
	TD_CLEANUP(search_deinit) struct search search = { 0 };
	td_tx_fail(tx, read_filter(tx, filter, &search));
	search.has_function = filter->function;
	if (filter->function && !td_catalog_find_function(tx, filter->function, &search.function))
		return;
	put_sparsest_first(tx, &search, newest);

	TD_AUTO_WRITER struct td_writer sql = { 0 };
	write_query(&sql, &search);
	td_tx_fail(tx, td_writer_finish(&sql));
	struct td_sql_value values[FIXED_VALUES + 2 * MAX_TERMS + 1] = {
		td_sql_int(newest),
		td_sql_int(pager.rows),
		td_sql_text(search.pattern.data),
		td_sql_int(search.function.page),
		td_sql_int(search.function.column),
		td_sql_text(search.function.set_in),
	};
	for (size_t i = 0; i < search.term_count; i++) {
		values[FIXED_VALUES + 2 * i] = td_sql_text(search.terms[i].kind);
		values[FIXED_VALUES + 1 + 2 * i] = td_sql_text(search.terms[i].text);
	}

	td_row_each(row, tx, sql.data, values)
	{
		if (!td_pager_takes(&pager, td_row_u64(&row, 0)))
			break;
		TD_AUTO_RECORD struct td_trace_record record = { 0 };
		td_catalog_read_trace(tx, td_row_i64(&row, 0), &record);
		if (!tx->error)
			td_tx_fail(tx, visit(context, &record));
	}
}
