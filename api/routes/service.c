// Routes about the daemon itself.
#include "api/http/asset.h"
#include "api/http/reply.h"
#include "base/metrics.h"
#include "store/metrics.h"
#include "store/store.h"

static struct td_error *get_health(struct td_request *request)
{
	static const char body[] = "{\"status\":\"ok\",\"version\":\"" TD_VERSION "\"}\n";
	return td_reply_bytes(request, 200, TD_MEDIA_JSON, body, strlen(body));
}

static struct td_error *get_readiness(struct td_request *request)
{
	TD_CLEANUP(td_error_freep) struct td_error *cause = td_store_check(request->store);
	if (cause)
		return td_error_new(TD_UNAVAILABLE, "not ready: %s", cause->message);
	return get_health(request);
}

static struct td_error *get_metrics(struct td_request *request)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_metric_sample(td_metric_begin(&out, "build_info", "gauge", "The running version."),
			 "version=\"" TD_VERSION "\"", 1);
	td_report_write_metrics(&out);
	td_store_write_metrics(request->store, &out);
	return td_reply_written(request, 200, "text/plain; version=0.0.4; charset=utf-8", &out);
}

static struct td_error *get_contract(struct td_request *request)
{
	return td_reply_asset(request, "application/yaml", td_asset_find("openapi/openapi.yaml"));
}

static struct td_error *get_json_contract(struct td_request *request)
{
	return td_reply_asset(request, TD_MEDIA_JSON, td_asset_find("openapi.json"));
}

const struct td_route td_service_routes[] = {
	{ "GET", "/healthz", TD_SCOPE_PUBLIC, .handler = get_health, .is_monitoring = true },
	{ "GET", "/readyz", TD_SCOPE_PUBLIC, .handler = get_readiness, .is_monitoring = true },
	{ "GET", "/metrics", TD_SCOPE_READ, .handler = get_metrics, .is_monitoring = true },
	{ "GET", "/openapi.yaml", TD_SCOPE_ANY, .handler = get_contract },
	{ "GET", "/openapi.json", TD_SCOPE_ANY, .handler = get_json_contract },
	{ 0 },
};
