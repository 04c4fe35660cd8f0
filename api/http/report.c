#include "api/http/report.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>

#include "api/http/request.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/vec.h"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/+=@"
#define NEW_ID_BYTES 8
// As in nginx's logs: the client left before there was a reply.
#define STATUS_CLIENT_LEFT 499

// Labels come from the route and never from the request, so clients cannot multiply them.
struct series {
	const struct td_route *route; // NULL for requests that reached none
	unsigned status;
	struct td_histogram time;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards what follows
static TD_VEC(struct series) all_series;
static uint64_t in_flight, received_bytes, reply_bytes, cut_short;

static bool is_fit_id(const char *id)
{
	size_t length = id ? strspn(id, ID_CHARACTERS) : 0;
	return length && length <= TD_MAX_REQUEST_ID_BYTES && !id[length];
}

void td_report_begin(struct td_request *request, const char *method, const char *path)
{
	struct td_report *report = &request->report;
	report->began_us = td_monotonic_us();
	snprintf(report->method, sizeof(report->method), "%s", method);
	snprintf(report->path, sizeof(report->path), "%s", path);
	const char *id = td_request_header(request, TD_REQUEST_ID_HEADER);
	if (is_fit_id(id)) {
		snprintf(report->id, sizeof(report->id), "%s", id);
	} else {
		// The time will do where there are no random bytes.
		snprintf(report->id, sizeof(report->id), "%016" PRIx64, report->began_us);
		td_error_free(td_random_hex(NEW_ID_BYTES, report->id));
	}
	pthread_mutex_lock(&lock);
	in_flight++;
	pthread_mutex_unlock(&lock);
}

static void add_time(const struct td_route *route, unsigned status, uint64_t us)
{
	td_vec_each (series, &all_series) {
		if (series->route == route && series->status == status) {
			td_histogram_add(&series->time, us);
			return;
		}
	}
	struct series first = { route, status };
	td_histogram_add(&first.time, us);
	td_log_failure("cannot count a request", td_vec_push(&all_series, first));
}

// Gives `text`, or NULL if the address is unknown.
static const char *client_address(const struct td_request *request, char text[NI_MAXHOST])
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	if (!info || !info->client_addr)
		return NULL;
	socklen_t size = info->client_addr->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
								    sizeof(struct sockaddr_in);
	int failed =
		getnameinfo(info->client_addr, size, text, NI_MAXHOST, NULL, 0, NI_NUMERICHOST);
	return failed ? NULL : text;
}

void td_report_end(const struct td_request *request, const struct td_error *failure, bool replied)
{
	const struct td_report *report = &request->report;
	uint64_t us = td_monotonic_us() - report->began_us;
	unsigned status = request->status ?: STATUS_CLIENT_LEFT;
	uint64_t body_bytes = td_text_equal(report->method, "HEAD") ? 0 : report->reply_bytes;

	pthread_mutex_lock(&lock);
	add_time(request->route, status, us);
	in_flight--;
	received_bytes += report->received_bytes;
	reply_bytes += body_bytes;
	cut_short += !replied;
	pthread_mutex_unlock(&lock);

	char ms[32], client[NI_MAXHOST];
	snprintf(ms, sizeof(ms), "%.3f", (double)us / 1000);
	td_log(status >= 500 ? TD_LOG_ERROR : TD_LOG_INFO, "request",
	       td_log_text("request_id", report->id),
	       td_log_text("client", client_address(request, client)),
	       td_log_text("token",
			   *request->identity.token.name ? request->identity.token.name : NULL),
	       td_log_text("method", report->method), td_log_text("path", report->path),
	       td_log_number("status", status), td_log_text("ms", ms),
	       td_log_number("bytes_in", (int64_t)report->received_bytes),
	       td_log_number("bytes_out", (int64_t)body_bytes),
	       td_log_text("cut_short", replied ? NULL : "true"),
	       td_log_text("error", failure ? failure->message : NULL));
}

struct labels {
	char text[256];
};

static struct labels labels_of(const struct series *series)
{
	struct labels labels;
	snprintf(labels.text, sizeof(labels.text), "method=\"%s\",route=\"%s\",status=\"%u\"",
		 series->route ? series->route->method : "none",
		 series->route ? series->route->path : "none", series->status);
	return labels;
}

void td_report_write_metrics(struct td_writer *out)
{
	pthread_mutex_lock(&lock);
	struct td_metric requests =
		td_metric_begin(out, "http_requests_total", "counter", "Requests that have ended.");
	td_vec_each (series, &all_series)
		td_metric_sample(requests, labels_of(series).text,
				 td_histogram_count(&series->time));
	struct td_metric times =
		td_metric_begin(out, "http_request_duration_seconds", "histogram",
				"From a request's headers to the last byte of its reply.");
	td_vec_each (series, &all_series)
		td_metric_histogram(times, labels_of(series).text, &series->time);
	td_write_gauge(out, "http_requests_in_flight", in_flight, "Requests under way.");
	td_write_counter(out, "http_requests_cut_short_total", cut_short,
			 "Requests that ended before their whole reply went out.");
	td_write_counter(out, "http_request_bytes_total", received_bytes, "Bodies received.");
	td_write_counter(out, "http_response_bytes_total", reply_bytes, "Bodies of replies.");
	pthread_mutex_unlock(&lock);
}
