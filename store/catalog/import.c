#include "store/catalog/import.h"

#include "base/text.h"
#include "base/vec.h"
#include "base/writer.h"
#include "store/catalog/jobs.h"
#include "store/catalog/leases.h"
#include "store/catalog/references.h"

// In order of creation, which suits the foreign keys. Holds rebuild `blobs`.
#define COPIED_TABLES                                                                     \
	"SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'" \
	" AND name NOT IN ('migrations', 'counters', 'blobs', 'holds', 'garbage',"        \
	" 'tombstones', 'generations', 'leases', 'repository') ORDER BY rowid"

static int64_t get(struct td_tx *tx, const char *name)
{
	return td_sql_run(tx, "SELECT value FROM counters WHERE name = $1", td_sql_text(name));
}

static void set(struct td_tx *tx, const char *name, int64_t value)
{
	td_sql_run(
		tx,
		"INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
		td_sql_text(name), td_sql_int(value));
}

static int64_t count_uploads(struct td_tx *tx)
{
	return get(tx, "traces") + get(tx, "postings");
}

int64_t td_catalog_identify(struct td_tx *tx, int64_t fresh)
{
	if (!get(tx, "identity"))
		set(tx, "identity", fresh);
	return get(tx, "identity");
}

static void require(struct td_tx *tx, bool condition, const char *message)
{
	if (!condition)
		td_tx_fail(tx, td_error_new(TD_CONFLICT, "%s", message));
}

// The cluster may have tokens already, since its daemons need one to listen.
static void check_tokens(struct td_tx *source, struct td_tx *target)
{
	td_sql_each(row, source, "SELECT name FROM tokens")
	{
		const char *name = td_row_text(&row, 0);
		if (td_sql_run(target, "SELECT 1 FROM tokens WHERE name = $1", td_sql_text(name)))
			td_tx_fail(
				target,
				td_error_new(
					TD_CONFLICT,
					"both repositories have a token named '%s': remove the cluster's tokens with 'tracedepot token reset'",
					name));
	}
}

enum td_import_state td_import_inspect(const struct td_import *import, struct td_tx *source,
				       struct td_tx *target)
{
	if (get(target, "imported") == import->source) {
		require(target, get(target, "imported_uploads") == count_uploads(source),
			"the folder was migrated to this cluster, but it has taken uploads since: copy those with 'tracedepot pull' and 'push', or migrate to an empty cluster");
		return TD_IMPORT_DONE;
	}
	int64_t importing = get(target, "importing");
	if (importing) {
		require(target, importing == import->source,
			"the cluster is part-way through the migration of another folder: finish that one, or use an empty database and bucket");
		require(target, get(target, "import_place") == import->place,
			"this migration began with another --blobs: give the same one");
	} else {
		require(target, !td_sql_run(target, "SELECT 1 FROM blobs LIMIT 1"),
			"the cluster has traces or modules of its own, and two repositories cannot be merged: use an empty database and bucket");
	}
	check_tokens(source, target);
	return importing ? TD_IMPORT_BEGUN : TD_IMPORT_NEW;
}

void td_import_begin(const struct td_import *import, struct td_tx *target)
{
	set(target, "importing", import->source);
	set(target, "import_place", import->place);
}

struct table {
	struct td_writer select, insert;
	TD_VEC(bool) is_text; // for each column
	TD_VEC(struct td_sql_value) values;
};

static void table_deinit(struct table *table)
{
	td_writer_deinit(&table->select);
	td_writer_deinit(&table->insert);
	td_vec_free(&table->is_text);
	td_vec_free(&table->values);
}

// Both catalogs had the same migrations, so their columns are in the same order.
static struct td_error *describe(struct td_tx *source, const char *name, struct table *table)
{
	td_writef(&table->select, "SELECT * FROM %s", name);
	td_writef(&table->insert, "INSERT INTO %s VALUES (", name);
	td_sql_each(row, source, "SELECT type = 'TEXT' FROM pragma_table_info($1) ORDER BY cid",
		    td_sql_text(name))
	{
		td_writef(&table->insert, "%s$%zu", table->is_text.count ? ", " : "",
			  table->is_text.count + 1);
		TD_TRY(td_vec_push(&table->is_text, td_row_i64(&row, 0) != 0));
	}
	td_write_text(&table->insert, ")");
	TD_TRY(td_writer_finish(&table->select));
	TD_TRY(td_writer_finish(&table->insert));
	return td_vec_resize(&table->values, table->is_text.count + 1);
}

static void run_on(struct td_tx *tx, const char *verb, const char *table)
{
	TD_AUTO_FREE char *sql = td_format("%s %s", verb, table);
	if (sql)
		td_sql_run(tx, sql);
	else
		td_tx_fail(tx, td_error_no_memory());
}

static struct td_error *copy_table(struct td_tx *source, struct td_tx *target, const char *name)
{
	TD_CLEANUP(table_deinit) struct table table = { 0 };
	TD_TRY(describe(source, name, &table));
	// Traces that the cluster has had and deleted may have left derived rows.
	if (!td_text_equal(name, "tokens"))
		run_on(target, "DELETE FROM", name);
	td_sql_each(row, source, table.select.data)
	{
		for (int i = 0; i < (int)table.is_text.count; i++)
			table.values.items[i] = table.is_text.items[i] ?
							td_sql_text(td_row_text(&row, i)) :
							td_sql_int_if(!td_row_is_null(&row, i),
								      td_row_i64(&row, i));
		td_sql_run_values(target, table.insert.data, table.values.items);
	}
	// Or the planner would go on taking it for empty.
	run_on(target, "ANALYZE", name);
	return NULL;
}

void td_import_finish(const struct td_import *import, struct td_tx *source, struct td_tx *target)
{
	td_sql_each(row, source, COPIED_TABLES)
		td_tx_fail(target, copy_table(source, target, td_row_text(&row, 0)));
	td_sql_each(
		row, source,
		"SELECT name, value FROM counters WHERE name NOT IN ('stored_bytes', 'identity')")
		set(target, td_row_text(&row, 0), td_row_i64(&row, 1));
	td_catalog_resume_jobs(target);
	td_catalog_release(target, TD_IMPORT_HOLDER);
	td_sql_run(target, "DELETE FROM counters WHERE name IN ('importing', 'import_place')");
	// The cluster's daemons may be running, with rules that the folder never had.
	set(target, "grace_from_ms", td_catalog_now_ms(target));
	set(target, "imported", import->source);
	set(target, "imported_uploads", count_uploads(source));
}

void td_catalog_require_no_import(struct td_tx *tx)
{
	if (td_db_is_shared(tx->db) && get(tx, "importing"))
		td_tx_fail(
			tx,
			td_error_new(
				TD_UNAVAILABLE,
				"'tracedepot migrate' is filling this cluster: wait for it, or run it again if it was interrupted"));
}
