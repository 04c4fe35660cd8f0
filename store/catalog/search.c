// Each filter reads the shelves of one term (terms.h), newest first and in step with the others.
// A page reads no trace that it does not return.
#include "store/catalog/search.h"

#include <inttypes.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "base/text.h"
#include "base/writer.h"
#include "store/catalog/functions.h"
#include "store/catalog/pager.h"
#include "store/catalog/terms.h"
#include "store/catalog/traces.h"
#include "store/model/build_id.h"
#include "store/model/signature_text.h"

// The tags, then the module, the state, the outcome, the signature, being partial, the function,
// the text, and the texts of a scan.
#define MAX_CONDITIONS (TD_MAX_TAGS + 8)
// A database server sends a result whole, however little of it a page needs.
#define BATCH_SHELVES 64

// Databases disagree about lower case.
static void write_folded(struct td_writer *out, const char *text)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);
	for (size_t length; *text; text += length) {
		mbstate_t state = { 0 };
		wchar_t wide;
		length = mbrtowc(&wide, text, strnlen(text, 4), &state);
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
	write_folded(&folded, labels.data);
	td_tx_fail(tx, td_writer_finish(&folded));
	if (!tx->error)
		td_catalog_add_term_text(tx, trace, TD_TERM_LABELS, "", folded.data);
}

struct search;

// Gives a bit for each slot that passes.
typedef uint64_t slot_test(const struct search *search, const char *slots);

struct condition {
	const char *kind;
	char *term;
	slot_test *test;   // NULL if having the term is enough
	struct td_row row; // a shelf's number, then its bits or its slots
	int64_t shelf;	   // that of `row`, or -1 after the last
	int rows_left;	   // at most
};

struct search {
	struct td_tx *tx;
	int64_t newest;
	struct condition conditions[MAX_CONDITIONS]; // the cheap ones first
	size_t count;
	struct td_function_bit function;
	struct td_writer text; // folded
	char *tight_text;      // or NULL: the same without the spaces of "KEY: VALUE"
};

static void search_deinit(struct search *search)
{
	for (size_t i = 0; i < search->count; i++) {
		td_row_close(&search->conditions[i].row);
		free(search->conditions[i].term);
	}
	td_writer_deinit(&search->text);
	free(search->tight_text);
}

static uint64_t test_function(const struct search *search, const char *slots)
{
	uint64_t bits = 0;
	const char *end;
	for (uint64_t bit = 1; (end = strchr(slots, TD_SLOT_END)); bit <<= 1, slots = end + 1)
		if (td_function_page_has(slots, (size_t)(end - slots), &search->function))
			bits |= bit;
	return bits;
}

static uint64_t slots_with(const char *slots, const char *text)
{
	uint64_t bits = 0;
	const char *found = strstr(slots, text), *end;
	for (uint64_t bit = 1; found && (end = strchr(slots, TD_SLOT_END)); bit <<= 1) {
		slots = end + 1;
		if (found < end) {
			bits |= bit;
			found = strstr(slots, text);
		}
	}
	return bits;
}

static uint64_t test_text(const struct search *search, const char *slots)
{
	return slots_with(slots, search->text.data) |
	       (search->tight_text ? slots_with(slots, search->tight_text) : 0);
}

static struct td_error *tighten_text(struct search *search)
{
	const char *text = search->text.data, *colon = strstr(text, ": ");
	if (colon)
		TD_TRY_ALLOC(search->tight_text, td_format("%.*s:%s", (int)(colon - text), text,
							   colon + 1 + strspn(colon + 1, " ")));
	return NULL;
}

// Takes `term` over.
static void require(struct search *search, const char *kind, char *term, slot_test *test)
{
	if (!term) {
		td_tx_fail(search->tx, td_error_no_memory());
		return;
	}
	struct td_digest room;
	if (td_stored_term(search->tx, term, &room) != term)
		memcpy(term, room.hex, sizeof(room.hex));
	search->conditions[search->count++] =
		(struct condition){ kind, term, test, .shelf = INT64_MAX };
}

// Moves to the newest of the term's shelves that is no newer than `shelf`.
static void advance(struct search *search, struct condition *condition, int64_t shelf)
{
#define SHELVES " WHERE kind = $1 AND term = $2 AND shelf <= $3 ORDER BY shelf DESC LIMIT $4"
	while (condition->shelf > shelf) {
		if (!condition->rows_left) {
			td_row_close(&condition->row);
			condition->row = td_row_open(
				search->tx,
				condition->test ? "SELECT shelf, slots FROM shelf_texts" SHELVES :
						  "SELECT shelf, bits FROM shelves" SHELVES,
				TD_SQL_VALUES(td_sql_text(condition->kind),
					      td_sql_text(condition->term), td_sql_int(shelf),
					      td_sql_int(BATCH_SHELVES)));
			condition->rows_left = BATCH_SHELVES;
		}
		condition->rows_left--;
		condition->shelf =
			td_row_next(&condition->row) ? td_row_i64(&condition->row, 0) : -1;
	}
}

// People copy build ids from LLDB, with capitals and dashes, but "face" may be a module's name.
static char *module_term(struct td_tx *tx, const char *module)
{
	struct td_build_id id;
	bool is_id =
		td_build_id_parse(module, &id) && !td_catalog_has_term(tx, TD_TERM_MODULE, module);
	return strdup(is_id ? id.hex : module);
}

static void require_terms(struct search *search, const struct td_trace_filter *filter)
{
	for (size_t i = 0; i < filter->tag_count; i++) {
		const struct td_tag *tag = &filter->tags[i];
		if (tag->value)
			require(search, TD_TERM_TAG, td_format("%s\n%s", tag->key, tag->value),
				NULL);
		else
			require(search, TD_TERM_KEY, strdup(tag->key), NULL);
	}
	if (filter->module)
		require(search, TD_TERM_MODULE, module_term(search->tx, filter->module), NULL);
	if (filter->state)
		require(search, TD_TERM_STATE, strdup(filter->state), NULL);
	if (filter->outcome)
		require(search, TD_TERM_OUTCOME, strdup(filter->outcome), NULL);
	if (filter->signature)
		require(search, TD_TERM_SIGNATURE,
			strdup(td_signature_format(filter->signature).hex), NULL);
	if (filter->is_partial)
		require(search, TD_TERM_PARTIAL, strdup(""), NULL);
}

// False if nothing can match.
static bool read_filter(struct search *search, const struct td_trace_filter *filter)
{
	if (filter->tag_count > TD_MAX_TAGS) {
		td_tx_fail(search->tx,
			   td_error_new(TD_BAD_ARGUMENT, "a filter may have %d tags at most",
					TD_MAX_TAGS));
		return false;
	}
	require_terms(search, filter);
	if (filter->function) {
		if (!td_catalog_find_function(search->tx, filter->function, &search->function))
			return false;
		require(search, TD_TERM_FUNCTIONS, td_format("%" PRId64, search->function.page),
			test_function);
	}
	if (filter->text && *filter->text) {
		// These separate labels and traces, and are in no label.
		if (strchr(filter->text, '\n') || strchr(filter->text, TD_SLOT_END))
			return false;
		write_folded(&search->text, filter->text);
		td_tx_fail(search->tx, td_writer_finish(&search->text) ?: tighten_text(search));
		require(search, TD_TERM_LABELS, strdup(""), test_text);
	}
	return true;
}

// The traces on `shelf` that pass. Sets *ret_next to the next shelf on which any might, or -1.
static uint64_t match_shelf(struct search *search, int64_t shelf, int64_t *ret_next)
{
	*ret_next = shelf - 1;
	uint64_t bits = UINT64_MAX;
	for (size_t i = 0; bits && i < search->count; i++) {
		struct condition *condition = &search->conditions[i];
		struct td_row *row = &condition->row;
		advance(search, condition, shelf);
		if (condition->shelf < shelf) {
			*ret_next = condition->shelf;
			return 0;
		}
		bits &= condition->test ? condition->test(search, td_row_text(row, 1) ?: "") :
					  td_row_u64(row, 1);
	}
	return bits;
}

void td_catalog_list_traces(struct td_tx *tx, const struct td_trace_filter *filter,
			    struct td_page *page, td_trace_visitor *visit, void *context)
{
	struct td_pager pager = td_pager_start(page);
	TD_CLEANUP(search_deinit) struct search search = { tx, (int64_t)pager.cursor ?: INT64_MAX };
	if (!read_filter(&search, filter))
		return;
	// Every trace has this term.
	if (!search.count)
		require(&search, TD_TERM_LABELS, strdup(""), NULL);
	for (int64_t shelf = search.newest / TD_SHELF_TRACES, next; shelf >= 0 && !tx->error;
	     shelf = next) {
		uint64_t bits = match_shelf(&search, shelf, &next);
		for (int slot = TD_SHELF_TRACES - 1; bits && slot >= 0; slot--) {
			int64_t trace = shelf * TD_SHELF_TRACES + slot;
			if (!(bits >> slot & 1) || trace > search.newest)
				continue;
			if (!td_pager_takes(&pager, (uint64_t)trace))
				return;
			TD_AUTO_RECORD struct td_trace_record record = { 0 };
			td_catalog_read_trace(tx, trace, &record);
			if (!tx->error)
				td_tx_fail(tx, visit(context, &record));
		}
	}
}

static uint64_t test_nothing(const struct search *search, const char *slots)
{
	(void)search;
	(void)slots;
	return UINT64_MAX;
}

static struct td_error *visit_slots(const char *slots, int64_t shelf, uint64_t bits,
				    td_text_visitor *visit, void *context)
{
	const char *starts[TD_SHELF_TRACES + 1] = { slots }, *end;
	int count = 0;
	while (count < TD_SHELF_TRACES && (end = strchr(starts[count], TD_SLOT_END)))
		starts[++count] = end + 1;
	for (int slot = count - 1; slot >= 0; slot--)
		if (bits >> slot & 1)
			TD_TRY(visit(context, shelf * TD_SHELF_TRACES + slot, starts[slot],
				     (size_t)(starts[slot + 1] - starts[slot]) - 1));
	return NULL;
}

void td_catalog_scan_texts(struct td_tx *tx, const struct td_trace_filter *filter, const char *kind,
			   td_text_visitor *visit, void *context)
{
	TD_CLEANUP(search_deinit) struct search search = { tx, INT64_MAX };
	if (!read_filter(&search, filter))
		return;
	const struct td_row *texts = &search.conditions[search.count].row;
	require(&search, kind, strdup(""), test_nothing);
	for (int64_t shelf = search.newest / TD_SHELF_TRACES, next; shelf >= 0 && !tx->error;
	     shelf = next) {
		uint64_t bits = match_shelf(&search, shelf, &next);
		if (bits)
			td_tx_fail(tx, visit_slots(td_row_text(texts, 1) ?: "", shelf, bits, visit,
						   context));
	}
}
