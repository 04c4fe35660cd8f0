#include "store/catalog/leases.h"

#include "base/clock.h"
#include "store/catalog/references.h"

int64_t td_catalog_now_ms(struct td_tx *tx)
{
	if (!td_db_is_shared(tx->db))
		return td_wall_clock_ms();
	return td_sql_run(tx,
			  "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)");
}

void td_catalog_begin_lease(struct td_tx *tx, const char *holder, uint64_t span_ms)
{
	td_sql_run(tx, "INSERT INTO leases VALUES ($1, $2)", td_sql_text(holder),
		   td_sql_int(td_catalog_now_ms(tx) + (int64_t)span_ms));
}

void td_catalog_renew_lease(struct td_tx *tx, const char *holder, int64_t until_ms)
{
	td_sql_run(tx,
		   "UPDATE leases SET until_ms = $2 WHERE holder ="
		   " (SELECT holder FROM leases WHERE holder = $1 FOR UPDATE SKIP LOCKED)",
		   td_sql_text(holder), td_sql_int(until_ms));
}

static void free_property(struct td_tx *tx, const char *holder)
{
	td_catalog_release(tx, holder);
	td_sql_run(tx, "UPDATE jobs SET holder = NULL WHERE holder = $1", td_sql_text(holder));
}

bool td_catalog_end_lease(struct td_tx *tx, const char *holder)
{
	free_property(tx, holder);
	return td_sql_run(tx, "DELETE FROM leases WHERE holder = $1 RETURNING 1",
			  td_sql_text(holder));
}

bool td_catalog_has_lapsed_leases(struct td_tx *tx, int64_t now_ms)
{
	return td_sql_run(tx, "SELECT 1 FROM leases WHERE until_ms <= $1 LIMIT 1",
			  td_sql_int(now_ms));
}

size_t td_catalog_end_lapsed_leases(struct td_tx *tx, int64_t now_ms)
{
	size_t count = 0;
	td_sql_each(row, tx, "DELETE FROM leases WHERE until_ms <= $1 RETURNING holder",
		    td_sql_int(now_ms))
	{
		free_property(tx, td_row_text(&row, 0));
		count++;
	}
	return count;
}
