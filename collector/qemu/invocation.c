#include "collector/qemu/invocation.h"

static struct td_error *add_arguments(struct td_words *words, const char *qemu,
				      const struct td_program *program, char *const *argv)
{
	size_t script_count = program->script_words.list.count;
	char *const *script = program->script_words.list.items;
	const char *name = script_count ? script[--script_count] : argv[0] ?: "";
	// Without -L, QEMU would look for each file in a folder of its own first.
	const char *start[] = { qemu,		"-cpu", "max", "-L", "/",	   "-plugin",
				TD_PLUGIN_FILE, "-0",	name,  "--", program->path };
	for (size_t i = 0; i < TD_COUNT(start); i++)
		TD_TRY(td_words_add(words, "%s", start[i]));
	while (script_count)
		TD_TRY(td_words_add(words, "%s", script[--script_count]));
	for (size_t i = 1; argv[0] && argv[i]; i++)
		TD_TRY(td_words_add(words, "%s", argv[i]));
	return NULL;
}

struct td_error *td_invocation_init(struct td_invocation *command,
				    const struct td_emulator_paths *paths,
				    const struct td_plugin_arguments *plugin_arguments,
				    const struct td_program *program, char *const *argv,
				    char *const *envp)
{
	*command = (struct td_invocation){ 0 };
	const char *qemu = program->is_32_bit ? paths->qemu_32 : paths->qemu_64;
	if (!*qemu)
		return td_error_new(TD_UNAVAILABLE,
				    "'%s' is a 32-bit program, and qemu-i386 is missing: install "
				    "the package qemu-user",
				    program->path);
	TD_TRY(add_arguments(&command->argv, qemu, program, argv));

	// LD_PRELOAD cannot hold a path with a space.
	TD_TRY(td_words_add(&command->envp, "LD_LIBRARY_PATH=%s", paths->plugin_folder));
	TD_TRY(td_words_add(&command->envp, "LD_PRELOAD=" TD_PLUGIN_FILE));
	TD_TRY(td_words_add(&command->envp, TD_PLUGIN_VARIABLE "%d %d %d %s", TD_SHARED_VERSION,
			    plugin_arguments->segment, plugin_arguments->ring,
			    plugin_arguments->name));
	for (; *envp; envp++)
		TD_TRY(td_words_add(&command->envp, TD_GUEST_PREFIX "%s", *envp));
	return NULL;
}

void td_invocation_deinit(struct td_invocation *command)
{
	td_words_deinit(&command->argv);
	td_words_deinit(&command->envp);
}

struct td_error *td_emulated_program_find(struct td_program *program, const char *directory,
					  const char *path)
{
	TD_TRY(td_program_find(program, directory, path));
	if (program->changes_ids)
		return td_error_new(
			TD_CANNOT_RUN,
			"it would lose its set-user-ID or set-group-ID rights in the emulator");
	// QEMU keeps a record for each page, and these reserve terabytes: it would run out of
	// memory.
	if (program->has_shadow_memory && !program->is_32_bit)
		return td_error_new(TD_CANNOT_RUN,
				    "the emulator cannot hold the shadow memory of an address, "
				    "memory or thread sanitizer; record it with the translator");
	return NULL;
}
