#include "store/admin/heir.h"

TD_DEFINE_CLEANUP(struct td_db, td_db_close)

// Each of these is random, or else all but unique to one repository.
static const struct {
	const char *list, *find;
} traits[] = {
	{ "SELECT selector FROM tokens", "SELECT 1 FROM tokens WHERE selector = $1" },
	{ "SELECT id FROM traces", "SELECT 1 FROM traces WHERE id = $1" },
	{ "SELECT digest || posted_at_ms FROM module_files WHERE kept = 1",
	  "SELECT 1 FROM module_files WHERE kept = 1 AND digest || posted_at_ms = $1" },
};

// A backup with nothing in it has nothing to lose.
static bool is_related(struct td_tx *later, struct td_tx *earlier)
{
	bool is_empty = true;
	for (size_t i = 0; i < TD_COUNT(traits); i++)
		td_sql_each(row, earlier, traits[i].list)
		{
			if (td_sql_run(later, traits[i].find, td_sql_text(td_row_text(&row, 0))))
				return true;
			is_empty = false;
		}
	return is_empty;
}

// Traces are numbered in order, so a catalog that was set back lacks the last number, or has given
// it to another trace.
static bool has_seen_last_trace(struct td_tx *later, struct td_tx *earlier)
{
	td_sql_each(row, earlier, "SELECT trace, id FROM traces ORDER BY trace DESC LIMIT 1")
	{
		return td_sql_run(
			later,
			"SELECT 1 FROM counters WHERE name = 'traces' AND value >= $1"
			" AND NOT EXISTS (SELECT 1 FROM traces WHERE trace = $1 AND id <> $2)",
			td_sql_int(td_row_i64(&row, 0)), td_sql_text(td_row_text(&row, 1)));
	}
	return true;
}

struct td_error *td_heir_check(struct td_db *db, const char *path, bool is_same)
{
	TD_CLEANUP(td_db_closep) struct td_db *backup = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *damage = td_db_open_sqlite(path, &backup);
	// Its own repository may mend a backup whose catalog is damaged.
	if (damage)
		return is_same ? NULL : TD_TAKE(damage);
	TD_AUTO_TX struct td_tx earlier = td_tx_begin(backup, TD_TX_READ);
	TD_AUTO_TX struct td_tx later = td_tx_begin(db, TD_TX_READ);
	bool is_kin = is_same || is_related(&later, &earlier);
	bool is_later = has_seen_last_trace(&later, &earlier);
	TD_TRY(td_tx_commit(&later));
	if (!is_same)
		TD_TRY(td_tx_commit(&earlier));
	if (!is_kin)
		return td_error_new(
			TD_CONFLICT,
			"it has no trace or token in common with the data folder, which may hold another repository now: restore the backup, or choose another folder");
	if (!is_later)
		return td_error_new(
			TD_CONFLICT,
			"it has traces that the data folder never had, as after a restore from an older backup: choose another folder");
	return NULL;
}
