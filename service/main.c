// The tracedepot command: finds the subcommand, and turns its result into an exit status.
#include <fcntl.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "service/commands/commands.h"
#include "service/libraries.h"
#include "service/output/print.h"

enum { EXIT_USAGE = 2 };

const struct td_command *const td_commands[] = {
	&td_record_command,   &td_push_command,	    &td_pull_command,	&td_list_command,
	&td_failures_command, &td_search_command,   &td_show_command,	&td_explain_command,
	&td_gdb_command,      &td_output_command,   &td_diff_command,	&td_delete_command,
	&td_reindex_command,  &td_validate_command, &td_doctor_command,
#ifndef TD_CLIENT_ONLY // the archive that cmake/client makes
	&td_serve_command,    &td_token_command,    &td_fsck_command,	&td_backup_command,
	&td_migrate_command,  &td_routes_command,   &td_worker_command, &td_describe_command,
#endif
};
const size_t td_command_count = TD_COUNT(td_commands);

static void print_help(FILE *out)
{
	fputs("Usage: tracedepot COMMAND [OPTION]...\n\n"
	      "A team's repository of Intel PT traces.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < td_command_count; i++)
		if (!td_commands[i]->hidden)
			fprintf(out, "  %-10s %s\n", td_commands[i]->name, td_commands[i]->summary);
	fputs("\n'tracedepot COMMAND --help' explains one. --version prints the version.\n", out);
}

static struct td_error *find_command(const char *name, const struct td_command **ret)
{
	struct td_suggestion suggestion = { .typed = name };
	for (size_t i = 0; i < td_command_count; i++) {
		if (td_text_equal(name, td_commands[i]->name)) {
			*ret = td_commands[i];
			return NULL;
		}
		if (!td_commands[i]->hidden)
			td_suggestion_consider(&suggestion, td_commands[i]->name);
	}
	td_suggestion_consider(&suggestion, "--help");
	td_suggestion_consider(&suggestion, "--version");
	if (suggestion.best)
		return td_error_new(TD_BAD_ARGUMENT, "unknown command '%s'; did you mean '%s'?",
				    name, suggestion.best);
	if (*name == '-')
		return td_error_new(TD_BAD_ARGUMENT, "a command must come before the option %s",
				    name);
	return td_error_new(TD_BAD_ARGUMENT, "unknown command '%s'", name);
}

// Sets *command as soon as it is known.
static struct td_error *dispatch(char *const *words, const struct td_command **command)
{
	if (td_text_equal(words[0], "--version") || td_text_equal(words[0], "version")) {
		puts("tracedepot " TD_VERSION);
		return NULL;
	}
	bool wants_help = td_text_equal(words[0], "help") || td_is_help_option(words[0]);
	if (wants_help && !words[1]) {
		print_help(stdout);
		return NULL;
	}
	TD_TRY(find_command(words[wants_help], command));

	TD_CLEANUP(td_arguments_deinit) struct td_arguments arguments = { 0 };
	if (!wants_help)
		TD_TRY(td_arguments_parse(*command, words + 1, &arguments));
	if (wants_help || arguments.wants_help) {
		td_command_print_help(*command, stdout);
		return NULL;
	}
	if (*command != &td_record_command)
		TD_TRY(td_libraries_load(*command != &td_worker_command));
	return (*command)->run(&arguments);
}

// Otherwise the first file that we open could become standard error, and take the log. A
// command that we start finds the stream closed, as we did.
static struct td_error *open_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			return td_error_os("cannot open /dev/null");
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	const struct td_command *command = NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = open_standard_streams();
	if (!err)
		err = dispatch(argv + 1, &command);
	if ((fflush(stdout) != 0 || ferror(stdout)) && !err)
		err = td_error_os("cannot write the output");
	if (!err)
		return EXIT_SUCCESS;

	td_print_error(err);
	if (err->code != TD_BAD_ARGUMENT)
		return EXIT_FAILURE;
	td_print(stderr, "See 'tracedepot %s%s--help'.", command ? command->name : "",
		 command ? " " : "");
	return EXIT_USAGE;
}
