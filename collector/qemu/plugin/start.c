// The plugin starts twice: as a preloaded library before QEMU's main(), and then as its plugin.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/qemu/plugin/blocks.h"
#include "collector/qemu/plugin/flow.h"
#include "collector/qemu/plugin/maps.h"
#include "collector/qemu/plugin/process.h"
#include "collector/qemu/plugin/signals.h"
#include "collector/qemu/plugin/syscalls.h"

TD_EXPORT const int qemu_plugin_version = 1;

// The environment is the program's. QEMU would take options from it, such as QEMU_STRACE.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
TD_EXPORT char *getenv(const char *name)
{
	(void)name;
	return NULL;
}

static void read_arguments(char *text)
{
	if (strtol(text, &text, 10) != TD_SHARED_VERSION)
		return;
	td_guest.plugin_arguments.segment = (int)strtol(text, &text, 10);
	td_guest.plugin_arguments.ring = (int)strtol(text, &text, 10);
	td_guest.plugin_arguments.name = text + (*text == ' ');
}

static void restore_environment(void)
{
	size_t count = 0;
	for (char **entry = environ; *entry; entry++) {
		if (td_starts_with(*entry, TD_GUEST_PREFIX))
			environ[count++] = *entry + strlen(TD_GUEST_PREFIX);
		else if (td_starts_with(*entry, TD_PLUGIN_VARIABLE))
			read_arguments(*entry + strlen(TD_PLUGIN_VARIABLE));
	}
	environ[count] = NULL;
	// QEMU 7.2 hands them on in reverse.
	for (size_t i = 0; i < count / 2; i++) {
		char *first = environ[i];
		environ[i] = environ[count - 1 - i];
		environ[count - 1 - i] = first;
	}
}

// The C library passes main()'s arguments to a constructor.
__attribute__((constructor)) static void before_main(int argc, char **argv)
{
	// The options end with "-0 NAME --".
	for (int i = 1; i + 3 < argc && !td_guest.path; i++)
		if (td_text_equal(argv[i], "-0"))
			td_guest.path = argv[i + 3];
	restore_environment();
	td_signals_silence_qemu();
}

static struct td_shared *attach(int segment)
{
	struct td_shared *shared = shmat(segment, NULL, 0);
	if ((intptr_t)shared == -1)
		return NULL;
	madvise(shared, sizeof(*shared) + shared->ring_count * shared->ring_bytes, MADV_DONTDUMP);
	return shared;
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	(void)argc, (void)argv;
	if (!td_guest.plugin_arguments.name)
		return -1;
	if (td_guest.plugin_arguments.segment == TD_PROBE_SEGMENT)
		_exit(TD_PROBE_STATUS);
	prctl(PR_SET_NAME, td_guest.plugin_arguments.name);
	td_guest.bits = strcmp(info->target_name, "i386") ? 64 : 32;
	td_guest.shared = attach(td_guest.plugin_arguments.segment);
	if (!td_guest.shared)
		return 0;
	if (td_guest.plugin_arguments.ring != TD_NO_RING) {
		td_guest.unmapped_tsc = td_guest_tsc();
		td_guest_note(
			&(struct td_note){ .kind = TD_NOTE_EXEC, .tsc = td_guest.unmapped_tsc },
			"");
	}
	td_maps_init();
	pthread_atfork(NULL, NULL, td_flow_reset);
	qemu_plugin_register_vcpu_tb_trans_cb(id, td_blocks_translate);
	td_syscalls_register(id);
	return 0;
}
