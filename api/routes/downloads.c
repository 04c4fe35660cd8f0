// Routes that give a trace's data back.
#include "api/access/access.h"
#include "api/http/reply.h"
#include "base/text.h"
#include "store/answers.h"
#include "store/model/labels.h"
#include "store/traces.h"
#include "trace/kernel/input.h"

static const char *const extensions[] = {
	[TD_TAR] = "tar", [TD_TAR_GZ] = "tar.gz", [TD_TAR_ZST] = "tar.zst", [TD_ZIP] = "zip", NULL,
};

static const char *const media_types[] = {
	[TD_TAR] = "application/x-tar",
	[TD_TAR_GZ] = "application/gzip",
	[TD_TAR_ZST] = "application/zstd",
	[TD_ZIP] = "application/zip",
};

static struct td_part_request read_part(struct json_object *args)
{
	const char *tid = td_get_string(args, "tid");
	bool is_part = tid || json_object_object_get_ex(args, "start", NULL);
	return (struct td_part_request){ tid, td_get_i64(args, "start", 0),
					 td_get_u64(args, "count", is_part ? INT64_MAX : 0) };
}

static struct td_error *get_bundle(struct td_request *request)
{
	const char *id = td_request_segment(request, "id");
	struct td_save_options options = {
		.format = (enum td_archive_format)td_choice_index(
			extensions, td_get_string(request->args, "format") ?: "tar"),
		.compact = td_get_bool(request->args, "compact", false),
		.part = read_part(request->args),
	};
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(td_store_get_trace(request->store, id, &trace));
	if (td_text_equal(trace.kind, td_kind_name(TD_KERNEL_DUMP)))
		TD_TRY(td_access_require(
			request, TD_SCOPE_ADMIN,
			"a dump is a machine's whole memory; /tracing gives its flight recorder"));
	options.has_memory = td_access_allows(request, TD_SCOPE_MEMORY);
	TD_AUTO_FREE char *labels = NULL;
	TD_TRY(td_labels_format(&trace, &labels));
	options.labels = labels;
	struct td_tagged_answer answer;
	TD_TRY(td_store_save(request->store, id, &options,
			     td_request_header(request, "If-None-Match"),
			     td_request_socket(request), &answer));
	TD_TRY(td_reply_answer(request, media_types[options.format], &answer));
	return td_reply_file_name(request, "%.64s-%s%s.%s", trace.name, trace.id.text,
				  options.part.count ? "-part" : "", extensions[options.format]);
}

static struct td_error *send_raw(struct td_request *request, enum td_stream_owner owner,
				 const char *owner_id)
{
	const char *id = td_request_segment(request, "id");
	struct td_stored_file file;
	TD_TRY(td_store_open_raw(request->store, id, owner, owner_id, &file));
	TD_TRY(td_reply_file(request, &file));
	return td_reply_file_name(request, "%s-%s-%.20s.intelpt_trace", id,
				  owner == TD_OWNER_CPU ? "cpu" : "thread", owner_id);
}

static struct td_error *get_thread_raw(struct td_request *request)
{
	return send_raw(request, TD_OWNER_THREAD, td_request_segment(request, "tid"));
}

static struct td_error *get_cpu_raw(struct td_request *request)
{
	return send_raw(request, TD_OWNER_CPU, td_request_segment(request, "cpu"));
}

static const struct td_parameter bundle_parameters[] = {
	{ "format", TD_ENUM, .choices = extensions },
	{ "compact", TD_BOOLEAN },
	{ "tid", TD_STRING },
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "count", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

const struct td_route td_download_routes[] = {
	{ "GET", "/v1/traces/{id}/bundle", TD_SCOPE_READ, bundle_parameters,
	  .handler = get_bundle },
	{ "GET", "/v1/traces/{id}/threads/{tid}/raw", TD_SCOPE_READ, .handler = get_thread_raw },
	{ "GET", "/v1/traces/{id}/cpus/{cpu}/raw", TD_SCOPE_READ, .handler = get_cpu_raw },
	{ 0 },
};
