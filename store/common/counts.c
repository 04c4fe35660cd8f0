#include "store/common/counts.h"

#include <pthread.h>

#include "base/metrics.h"
#include "trace/index/build.h"

struct counts {
	uint64_t uploads, upload_bytes;
	uint64_t index_failures, instructions, packet_bytes, libipt_bytes;
	uint64_t crashes, timeouts;
	struct td_histogram index_time;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct counts counts;

static void add(uint64_t *count, uint64_t amount)
{
	pthread_mutex_lock(&lock);
	*count += amount;
	pthread_mutex_unlock(&lock);
}

void td_count_upload(uint64_t unpacked_bytes)
{
	add(&counts.uploads, 1);
	add(&counts.upload_bytes, unpacked_bytes);
}

void td_count_index(uint64_t ms, const struct td_index_summary *summary)
{
	pthread_mutex_lock(&lock);
	td_histogram_add(&counts.index_time, ms * 1000);
	counts.instructions += summary->instructions;
	counts.packet_bytes += summary->packet_bytes;
	counts.libipt_bytes += summary->libipt_bytes;
	pthread_mutex_unlock(&lock);
}

void td_count_index_failure(void)
{
	add(&counts.index_failures, 1);
}

void td_count_worker_crash(void)
{
	add(&counts.crashes, 1);
}

void td_count_worker_timeout(void)
{
	add(&counts.timeouts, 1);
}

void td_write_counts(struct td_writer *out)
{
	pthread_mutex_lock(&lock);
	struct counts now = counts;
	pthread_mutex_unlock(&lock);

	td_write_counter(out, "uploads_total", now.uploads, "Traces stored.");
	td_write_counter(out, "upload_bytes_total", now.upload_bytes,
			 "The unpacked size of the traces stored.");
	td_metric_histogram(td_metric_begin(out, "index_duration_seconds", "histogram",
					    "The time of each indexing job that succeeded."),
			    "", &now.index_time);
	td_write_counter(out, "index_failures_total", now.index_failures,
			 "Tries at indexing that failed.");
	td_write_counter(out, "index_instructions_total", now.instructions,
			 "Instructions indexed.");
	td_write_counter(out, "index_packet_bytes_total", now.packet_bytes, "PT packets indexed.");
	td_write_counter(out, "index_libipt_bytes_total", now.libipt_bytes,
			 "The packets that the fast walker left to libipt.");
	td_write_counter(out, "worker_crashes_total", now.crashes,
			 "Workers that died during a call.");
	td_write_counter(out, "worker_timeouts_total", now.timeouts,
			 "Workers stopped at their time limit.");
}
