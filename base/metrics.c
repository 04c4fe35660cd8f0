#include "base/metrics.h"

#include <inttypes.h>

#define PREFIX "tracedepot_"

// In seconds. The last bucket has no bound.
static const double bounds[TD_HISTOGRAM_BUCKETS - 1] = { 0.001, 0.005, 0.02, 0.05, 0.1, 0.25,
							 1,	5,     20,   60,   300, 3600 };

void td_histogram_add(struct td_histogram *histogram, uint64_t us)
{
	size_t bucket = 0;
	while (bucket < TD_COUNT(bounds) && (double)us / 1e6 > bounds[bucket])
		bucket++;
	histogram->counts[bucket]++;
	histogram->sum_us += us;
}

uint64_t td_histogram_count(const struct td_histogram *histogram)
{
	uint64_t count = 0;
	for (size_t i = 0; i < TD_HISTOGRAM_BUCKETS; i++)
		count += histogram->counts[i];
	return count;
}

struct td_metric td_metric_begin(struct td_writer *out, const char *name, const char *type,
				 const char *help)
{
	td_writef(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
	return (struct td_metric){ out, name };
}

static void write_series(struct td_metric metric, const char *suffix, const char *labels)
{
	td_writef(metric.out, PREFIX "%s%s", metric.name, suffix);
	if (*labels)
		td_writef(metric.out, "{%s}", labels);
}

void td_metric_sample(struct td_metric metric, const char *labels, uint64_t value)
{
	write_series(metric, "", labels);
	td_writef(metric.out, " %" PRIu64 "\n", value);
}

void td_metric_histogram(struct td_metric metric, const char *labels,
			 const struct td_histogram *histogram)
{
	uint64_t count = 0;
	for (size_t i = 0; i < TD_HISTOGRAM_BUCKETS; i++) {
		count += histogram->counts[i];
		td_writef(metric.out, PREFIX "%s_bucket{%s%sle=\"", metric.name, labels,
			  *labels ? "," : "");
		if (i < TD_COUNT(bounds))
			td_writef(metric.out, "%g", bounds[i]);
		else
			td_write_text(metric.out, "+Inf");
		td_writef(metric.out, "\"} %" PRIu64 "\n", count);
	}
	write_series(metric, "_sum", labels);
	td_writef(metric.out, " %.6f\n", (double)histogram->sum_us / 1e6);
	write_series(metric, "_count", labels);
	td_writef(metric.out, " %" PRIu64 "\n", count);
}

void td_write_counter(struct td_writer *out, const char *name, uint64_t value, const char *help)
{
	td_metric_sample(td_metric_begin(out, name, "counter", help), "", value);
}

void td_write_gauge(struct td_writer *out, const char *name, uint64_t value, const char *help)
{
	td_metric_sample(td_metric_begin(out, name, "gauge", help), "", value);
}
