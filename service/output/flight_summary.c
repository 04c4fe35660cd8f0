#include "service/output/flight_summary.h"

#include <inttypes.h>

#include "base/number.h"
#include "service/client/remote.h"
#include "service/output/print.h"

#define LAST_EVENTS 10
#define MAX_INSTANCES 8

static void print_event(struct json_object *event, FILE *out)
{
	uint64_t ns = 0;
	td_parse_u64(td_get_string(event, "timeNs") ?: "", 10, &ns);
	uint64_t us = (ns + 500) / 1000;
	const char *text = td_get_string(event, "text") ?: "";
	td_print(out, "%16s-%-7" PRId64 " [%03" PRIu64 "] %6" PRIu64 ".%06" PRIu64 ": %.*s",
		 td_get_string(event, "comm") ?: "<...>", td_get_i64(event, "pid", 0),
		 td_get_u64(event, "cpu", 0), us / 1000000, us % 1000000, (int)strcspn(text, "\n"),
		 text);
}

static struct td_error *print_instance(struct td_client *client, const char *id,
				       struct json_object *instance, FILE *out)
{
	const char *name = td_get_string(instance, "name") ?: "";
	fputc('\n', out);
	td_print(out, "%s%s: tracer %s, %s events, %s overwritten",
		 *name ? "Instance " : "Top instance", name,
		 td_get_string(instance, "tracer") ?: "unknown",
		 td_format_count(instance, "events").text,
		 td_format_count(instance, "overruns").text);
	if (!td_get_u64(instance, "events", 0))
		return NULL;

	TD_AUTO_WRITER struct td_writer route = { 0 };
	td_writef(&route, "/events?start=-%d", LAST_EVENTS);
	td_target_add(&route, "instance", name);
	TD_TRY(td_writer_finish(&route));
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_remote_get(client, id, route.data, &page));
	struct json_object *events = td_get_member(page, "events", json_type_array);
	for (size_t i = 0; i < td_get_length(events); i++)
		print_event(json_object_array_get_idx(events, i), out);
	return NULL;
}

struct td_error *td_flight_summary_print(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *kernel = NULL;
	TD_TRY(td_remote_get(client, id, "/kernel", &kernel));
	if (td_get_string(kernel, "release"))
		td_print(out, "%-9s %s", "Linux", td_get_string(kernel, "release"));
	if (td_get_string(kernel, "panic"))
		td_print(out, "%-9s %s", "Panic", td_get_string(kernel, "panic"));
	if (td_get_member(kernel, "crashingCpu", json_type_int))
		td_print(out, "%-9s %" PRIu64, "On CPU", td_get_u64(kernel, "crashingCpu", 0));
	struct json_object *instances = td_get_member(kernel, "instances", json_type_array);
	for (size_t i = 0; i < TD_MIN(td_get_length(instances), MAX_INSTANCES); i++)
		TD_TRY(print_instance(client, id, json_object_array_get_idx(instances, i), out));
	if (td_get_length(instances) > MAX_INSTANCES)
		td_print(out, "More: %s" TD_TRACES_PATH "/%s/kernel", td_client_url(client), id);
	return NULL;
}
