// tracedepot describe, from which the build makes the man page and the completion.
#include <unistd.h>

#include "base/json.h"
#include "service/commands/commands.h"

static struct td_error *describe_option(const struct td_command *command,
					const struct td_option *option, struct td_json *json)
{
	TD_AUTO_FREE char *help = NULL;
	TD_TRY_ALLOC(help, td_option_explain(command, option));
	td_json_begin_object(json, NULL);
	td_json_string(json, "name", option->name);
	td_json_string(json, "letter", (char[]){ option->letter, '\0' });
	td_json_string(json, "placeholder", option->placeholder ?: "");
	td_json_string(json, "help", help);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *describe_command(const struct td_command *command, struct td_json *json)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "name", command->name);
	td_json_string(json, "operands", command->operands ?: "");
	td_json_string(json, "summary", command->summary);
	td_json_string(json, "details", command->details ?: "");
	td_json_begin_array(json, "options");
	for (const struct td_option *option = command->options; option && option->name; option++)
		TD_TRY(describe_option(command, option, json));
	td_json_end_array(json);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *describe(const struct td_arguments *arguments)
{
	(void)arguments;
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd,
						.context = &(int){ STDOUT_FILENO } };
	struct td_json json = { &out };
	td_json_begin_array(&json, NULL);
	for (size_t i = 0; i < td_command_count; i++)
		if (!td_commands[i]->hidden)
			TD_TRY(describe_command(td_commands[i], &json));
	td_json_end_array(&json);
	return td_writer_finish(&out);
}

const struct td_command td_describe_command = {
	.name = "describe",
	.summary = "Print the commands with their options, as JSON",
	.hidden = true,
	.run = describe,
};
