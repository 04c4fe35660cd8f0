#include "store/metrics.h"

#include "base/log.h"
#include "base/metrics.h"
#include "store/catalog/totals.h"
#include "store/common/counts.h"
#include "store/core/state.h"

static void write_totals(struct td_writer *out, const struct td_catalog_totals *totals)
{
	struct td_metric traces = td_metric_begin(out, "traces", "gauge", "Traces, by state.");
	td_metric_sample(traces, "state=\"indexing\"", totals->indexing);
	td_metric_sample(traces, "state=\"ready\"", totals->ready);
	td_metric_sample(traces, "state=\"needs-module\"", totals->needs_module);
	td_metric_sample(traces, "state=\"failed\"", totals->failed);
	struct td_metric jobs = td_metric_begin(out, "jobs", "gauge", "Indexing jobs, by state.");
	td_metric_sample(jobs, "state=\"queued\"", totals->queued_jobs);
	td_metric_sample(jobs, "state=\"running\"", totals->running_jobs);
	td_write_gauge(out, "stored_bytes", totals->blob_bytes,
		       "The size of all blobs, each counted once.");
}

// The counts matter most when the catalog fails, so that does not fail the scrape.
void td_store_write_metrics(struct td_store *store, struct td_writer *out)
{
	td_write_counts(out);
	if (store->blobs->write_metrics)
		store->blobs->write_metrics(store->blobs, out);
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	struct td_catalog_totals totals = td_catalog_totals(&tx);
	struct td_error *err = td_tx_commit(&tx);
	td_write_gauge(out, "catalog_up", !err, "Whether the catalog answered this scrape.");
	if (!err)
		write_totals(out, &totals);
	td_log_failure("cannot read the catalog's totals", err);
}
