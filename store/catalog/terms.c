#include "store/catalog/terms.h"

#include "base/writer.h"

#define THE_TERM "kind = $1 AND term = $2"
#define THE_SHELF THE_TERM " AND shelf = $3"

// A trace's place among those of a term.
struct place {
	const char *kind, *term;
	int64_t trace;
};

#define SHELF_VALUES(place)                                   \
	td_sql_text((place).kind), td_sql_text((place).term), \
		td_sql_int((place).trace / TD_SHELF_TRACES)

const char *td_stored_term(struct td_tx *tx, const char *term, struct td_digest *room)
{
	if (strlen(term) <= TD_MAX_TERM_BYTES)
		return term;
	*room = (struct td_digest){ 0 };
	td_tx_fail(tx, td_hash_bytes(term, strlen(term), room));
	return room->hex;
}

static uint64_t bit_of(int64_t trace)
{
	return UINT64_C(1) << trace % TD_SHELF_TRACES;
}

static void write_slots(struct td_writer *out, const char *old, int64_t slot, const char *text)
{
	for (int64_t i = 0; i <= slot || *old; i++) {
		const char *end = strchrnul(old, TD_SLOT_END);
		if (i == slot)
			td_write_text(out, text);
		else
			td_write(out, old, (size_t)(end - old));
		td_write_char(out, TD_SLOT_END);
		old = *end ? end + 1 : end;
	}
}

// An empty text makes no row.
static void set_text(struct td_tx *tx, struct place place, const char *text)
{
	TD_AUTO_FREE char *old = NULL;
	td_sql_each(row, tx, "SELECT slots FROM shelf_texts WHERE " THE_SHELF, SHELF_VALUES(place))
		old = td_row_copy(&row, 0);
	if (!old && !*text)
		return;
	TD_AUTO_WRITER struct td_writer slots = { 0 };
	write_slots(&slots, old ?: "", place.trace % TD_SHELF_TRACES, text);
	td_tx_fail(tx, td_writer_finish(&slots));
	td_sql_run(tx,
		   "INSERT INTO shelf_texts VALUES ($1, $2, $3, $4) "
		   "ON CONFLICT (kind, term, shelf) DO UPDATE SET slots = $4",
		   SHELF_VALUES(place), td_sql_text(slots.data));
}

void td_catalog_add_term(struct td_tx *tx, int64_t trace, const char *kind, const char *term)
{
	if (!term)
		return;
	struct td_digest room;
	struct place place = { kind, td_stored_term(tx, term, &room), trace };
	td_sql_run(tx, "INSERT INTO terms VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
		   td_sql_int(trace), td_sql_text(kind), td_sql_text(place.term));
	td_sql_run(tx,
		   "INSERT INTO shelves AS s VALUES ($1, $2, $3, $4) "
		   "ON CONFLICT (kind, term, shelf) DO UPDATE SET bits = s.bits | $4",
		   SHELF_VALUES(place), td_sql_int(bit_of(trace)));
}

void td_catalog_add_term_text(struct td_tx *tx, int64_t trace, const char *kind, const char *term,
			      const char *text)
{
	td_catalog_add_term(tx, trace, kind, term);
	set_text(tx, (struct place){ kind, term, trace }, text);
}

static void take_off_shelf(struct td_tx *tx, struct place place)
{
	if (td_sql_run(tx, "UPDATE shelves SET bits = bits & $4 WHERE " THE_SHELF " RETURNING bits",
		       SHELF_VALUES(place), td_sql_int(~bit_of(place.trace)))) {
		set_text(tx, place, "");
		return;
	}
	td_sql_run(tx, "DELETE FROM shelves WHERE " THE_SHELF, SHELF_VALUES(place));
	td_sql_run(tx, "DELETE FROM shelf_texts WHERE " THE_SHELF, SHELF_VALUES(place));
}

void td_catalog_clear_terms(struct td_tx *tx, int64_t trace, const char *kind)
{
	td_sql_each(row, tx,
		    "DELETE FROM terms WHERE trace = $1 AND kind = COALESCE($2, kind) "
		    "RETURNING kind, term",
		    td_sql_int(trace), td_sql_text(kind))
		take_off_shelf(tx,
			       (struct place){ td_row_text(&row, 0), td_row_text(&row, 1), trace });
}

bool td_catalog_has_term(struct td_tx *tx, const char *kind, const char *term)
{
	struct td_digest room;
	return td_sql_run(tx, "SELECT 1 FROM shelves WHERE " THE_TERM " LIMIT 1", td_sql_text(kind),
			  td_sql_text(td_stored_term(tx, term, &room)));
}

uint64_t td_catalog_count_term(struct td_tx *tx, const char *kind, const char *term)
{
	uint64_t count = 0;
	td_sql_each(row, tx, "SELECT bits FROM shelves WHERE " THE_TERM, td_sql_text(kind),
		    td_sql_text(term)) count += (uint64_t)__builtin_popcountll(td_row_u64(&row, 0));
	return count;
}
