// tracedepot routes
#include <unistd.h>

#include "api/http/router.h"
#include "service/commands/commands.h"

static struct td_error *print_routes(const struct td_arguments *arguments)
{
	(void)arguments;
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd,
						.context = &(int){ STDOUT_FILENO } };
	td_router_describe(&out);
	return td_writer_finish(&out);
}

const struct td_command td_routes_command = {
	.name = "routes",
	.summary = "Print each route with its parameters, as one line of JSON",
	.hidden = true,
	.run = print_routes,
};
