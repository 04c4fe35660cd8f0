// tracedepot worker
#include "service/commands/commands.h"
#include "store/worker/child/handlers.h"

static struct td_error *work(const struct td_arguments *arguments)
{
	(void)arguments;
	exit(td_worker_main());
}

const struct td_command td_worker_command = {
	.name = "worker",
	.summary = "Parse uploads and answer queries for the daemon that started this process",
	.hidden = true,
	.run = work,
};
