// Histograms, and Prometheus's text format. Names, labels and help are ours, never users' text.
#pragma once

#include "base/writer.h"

#define TD_HISTOGRAM_BUCKETS 13

// Of durations, from a millisecond to an hour. All zeroes is an empty one. Its owner locks it.
struct td_histogram {
	uint64_t counts[TD_HISTOGRAM_BUCKETS];
	uint64_t sum_us;
};

void td_histogram_add(struct td_histogram *histogram, uint64_t us);
uint64_t td_histogram_count(const struct td_histogram *histogram);

// A metric that is being written. Its samples must follow it at once.
struct td_metric {
	struct td_writer *out;
	const char *name; // without "tracedepot_"
};

struct td_metric td_metric_begin(struct td_writer *out, const char *name, const char *type,
				 const char *help);

// `labels` is like `a="1",b="2"`, or empty.
void td_metric_sample(struct td_metric metric, const char *labels, uint64_t value);
void td_metric_histogram(struct td_metric metric, const char *labels,
			 const struct td_histogram *histogram);

// Whole metrics of one sample.
void td_write_counter(struct td_writer *out, const char *name, uint64_t value, const char *help);
void td_write_gauge(struct td_writer *out, const char *name, uint64_t value, const char *help);
