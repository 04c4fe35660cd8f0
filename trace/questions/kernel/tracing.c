// /tracing
#include "base/text.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/flight/folder.h"
#include "trace/kernel/query/kernel.h"
#include "trace/questions/query.h"

static struct td_error *answer_tracing(const struct td_query *query)
{
	struct td_kernel *kernel = query->kernel;
	if (kernel->lack)
		return td_error_new(TD_CONFLICT, "%s", kernel->lack);
	if (td_text_equal(td_get_string(query->args, "format"), "trace.dat"))
		return td_dat_write(&kernel->flight, query->out);
	TD_AUTO_FREE char *log = NULL;
	TD_TRY(td_kernel_read_log(kernel, &log));
	const struct td_crash crash = { .log = log,
					.panic = kernel->panic,
					.cpu = kernel->crashing_cpu };
	const struct td_folder_contents contents = {
		.flight = &kernel->flight,
		.crash = &crash,
		.has_metadata = td_get_bool(query->args, "metadata", false),
		.has_symbols = td_get_bool(query->args, "symbols", false),
		.labels = td_get_string(query->args, "labels"), // from the daemon, not the client
	};
	return td_flight_pack(&contents, TD_TAR, query->out);
}

static const char *const formats[] = { "tar", "trace.dat", NULL };

static const struct td_parameter parameters[] = {
	{ "format", TD_ENUM, .choices = formats },
	{ "metadata", TD_BOOLEAN },
	{ "symbols", TD_BOOLEAN },
	{ 0 },
};

const struct td_question td_tracing_question = {
	.path = "/v1/traces/{id}/tracing",
	.parameters = parameters,
	.formats = formats,
	.on_kernel = answer_tracing,
	.file_suffixes = TD_CHOICES("-tracing.tar", ".dat"),
};
