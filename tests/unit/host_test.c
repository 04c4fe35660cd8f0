// What the collector takes from its host: the kernel's image, the processor, modules and commands.
#include <elf.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/child.h"
#include "collector/cpuinfo.h"
#include "collector/intel_pt/kernel_image.h"
#include "collector/modules.h"
#include "tests/unit/kit/module.h"
#include "trace/symbols/functions.h"

#define STEXT 0xffffffff9b200000
#define DRIVER 0xffffffffc0100000

static int enter_folder(void **state)
{
	char *folder = strdup("/tmp/tracedepot-host-XXXXXX");
	*state = folder;
	return !folder || !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static int leave_folder(void **state)
{
	TD_AUTO_FREE char *folder = *state;
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const void *data, size_t size)
{
	TD_AUTO_CLOSE int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0755);
	assert_ok(td_write_all(fd, data, size));
}

static void put_text(const char *name, const char *text)
{
	put(name, text, strlen(text));
}

static void put_kernel(void)
{
	struct kcore {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		uint8_t text[64], driver[16];
	} kcore = {
		{ ELFMAG "\2", .e_phoff = offsetof(struct kcore, segments), .e_phnum = 2 },
		{ { PT_LOAD, 0, offsetof(struct kcore, driver), DRIVER, 0, 16 },
		  { PT_LOAD, 0, offsetof(struct kcore, text), STEXT - 16, 0, 64 } },
		.text = { [16] = 0x90, [47] = 0xc3 },
		.driver = { 0xcc },
	};
	put("kcore", &kcore, sizeof(kcore));
	put_text("modules",
		 "e1000 16 0 - Live 0xffffffffc0100000\ngone 16 0 - Live 0xffffffffd0000000\n");
	put_text("kallsyms",
		 "0000000000000000 A fixed_percpu_data\n"
		 "ffffffff9b200000 T _stext\nffffffff9b200000 T startup_64\n"
		 "ffffffff9b200010 t schedule\nffffffff9b200020 T _etext\n"
		 "ffffffff9c000000 D jiffies\nffffffffc0100000 t e1000_intr\t[e1000]\n");
}

static void the_kernel_image_has_the_live_code_and_its_symbols(void **state)
{
	put_kernel();
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	assert_ok(td_kernel_image_save(*state, *state, &bundle));
	assert_int_equal(bundle.kernel.mappings.items[0].address, STEXT);

	TD_AUTO_CLOSE int fd = open(bundle.modules.items[0].file, O_RDONLY);
	TD_AUTO_ELF struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	assert_int_equal(elf->first_load_address, STEXT);
	assert_int_equal(elf->segment_count, 2);
	assert_int_equal(elf->segments[0].size, 32);
	const uint8_t *text = elf->bytes.data + elf->segments[0].file_offset;
	assert_true(text[0] == 0x90 && text[31] == 0xc3);
	assert_int_equal(elf->bytes.data[elf->segments[1].file_offset], 0xcc);

	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	assert_ok(td_functions_load(elf, NULL, &functions));
	static const struct {
		uint64_t address;
		const char *name;
	} symbols[] = { { STEXT + 15, "startup_64" },
			{ STEXT + 31, "schedule" },
			{ DRIVER + 3, "e1000_intr" } };
	for (size_t i = 0; i < TD_COUNT(symbols); i++) {
		uint32_t function = td_functions_find(functions, symbols[i].address).function;
		assert_string_equal(td_functions_name(functions, function), symbols[i].name);
	}
}

static void the_kernel_image_has_generated_code_and_no_other_memory(void **state)
{
	enum { BPF, BPF_END, GUARD, DATA, THUNKS, TRAMPOLINE, FREE, PAGES };
	static struct kcore {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		uint8_t text[8192], pages[PAGES][4096];
	} kcore = {
		{ ELFMAG "\2", .e_phoff = offsetof(struct kcore, segments), .e_phnum = 2 },
		{ { PT_LOAD, 0, offsetof(struct kcore, pages), DRIVER, 0, sizeof(kcore.pages) },
		  { PT_LOAD, 0, offsetof(struct kcore, text), STEXT, 0, sizeof(kcore.text) } },
		.text = { [0] = 0xe8, [8] = 0xe8, [4096] = 0x55 },
		.pages = { [BPF] = { [64] = 0x55 },
			   [BPF_END] = { 0xc3 },
			   [DATA] = "secret",
			   [THUNKS] = { [32] = 0x41, 0xff, 0xe3, 0xcc },
			   [TRAMPOLINE] = { 0x55 } },
	};
	memset(kcore.pages[FREE], 0xcc, 4096);
	uint32_t to_thunk = (uint32_t)(DRIVER + THUNKS * 4096UL + 32 - (STEXT + 5));
	uint32_t to_data = (uint32_t)(DRIVER + DATA * 4096UL - (STEXT + 13));
	memcpy(kcore.text + 1, &to_thunk, 4);
	memcpy(kcore.text + 9, &to_data, 4);
	put("kcore", &kcore, sizeof(kcore));
	put_text("kallsyms", "ffffffff9b200000 T _stext\nffffffff9b200020 T _etext\n"
			     "ffffffff9b201000 T _sinittext\n"
			     "ffffffffc0100040 t bpf_prog_1_filter\t[bpf]\n"
			     "ffffffffc0105000 t ftrace_trampoline\t[__builtin__ftrace]\n");
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	assert_ok(td_kernel_image_save(*state, *state, &bundle));

	TD_AUTO_CLOSE int fd = open(bundle.modules.items[0].file, O_RDONLY);
	TD_AUTO_ELF struct td_elf *elf = NULL;
	assert_ok(td_elf_open(fd, &elf));
	static const uint64_t wanted[][2] = { { STEXT, 32 },
					      { DRIVER + 64, 8192 - 64 },
					      { DRIVER + THUNKS * 4096UL, 4096 },
					      { DRIVER + TRAMPOLINE * 4096UL, 4096 } };
	assert_int_equal(elf->segment_count, TD_COUNT(wanted));
	for (size_t i = 0; i < TD_COUNT(wanted); i++) {
		assert_int_equal(elf->segments[i].address, wanted[i][0]);
		assert_int_equal(elf->segments[i].size, wanted[i][1]);
	}
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	assert_ok(td_functions_load(elf, NULL, &functions));
	uint32_t function = td_functions_find(functions, DRIVER + 4096).function;
	assert_string_equal(td_functions_name(functions, function), "bpf_prog_1_filter");
}

static void a_hidden_kernel_is_refused_with_the_remedy(void **state)
{
	put_kernel();
	assert_ok(td_kernel_image_check(*state));
	unlink("kcore");
	assert_fails(td_kernel_image_check(*state), TD_FORBIDDEN, "CAP_SYS_RAWIO");
	put_text("kallsyms", "0000000000000000 T _stext\n0000000000000000 T _etext\n");
	assert_fails(td_kernel_image_check(*state), TD_FORBIDDEN, "kptr_restrict");
}

static void the_first_processor_is_read(void **state)
{
	(void)state;
	put_text("cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\n"
			    "model\t\t: 143\nmodel name\t: Xeon: 8\nstepping\t: 8\n\nmodel\t: 1\n");
	struct td_cpu_info cpu;
	assert_ok(td_cpu_info_read("cpuinfo", &cpu));
	assert_true(cpu.is_intel && cpu.family == 6 && cpu.model == 143 && cpu.stepping == 8);
	put_text("cpuinfo", "processor\t: 0\nBogoMIPS\t: 50.00\n");
	assert_fails(td_cpu_info_read("cpuinfo", &cpu), TD_INTERNAL, "no x86");
}

static void a_module_is_found_unless_it_is_another_build(void **state)
{
	static const struct {
		const char *path, *build_id;
		bool is_found;
	} cases[] = { { "/proc/self/exe", NULL, true },
		      { "[vdso]", NULL, true },
		      { "/proc/self/exe", "0123456789abcdef" },
		      { "/dev/zero" },
		      { "//anon" } };
	for (size_t i = 0; i < TD_COUNT(cases); i++) {
		TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
		assert_ok(td_vec_resize(&bundle.modules, 1));
		struct td_module *module = bundle.modules.items;
		module->system_path = strdup(cases[i].path);
		module->build_id = cases[i].build_id ? strdup(cases[i].build_id) : NULL;
		assert_ok(td_modules_locate(&bundle, *state, getpid()));
		assert_int_equal(module->file && module->build_id, cases[i].is_found);
	}
}

static struct td_error *run(char *program, int *ret_status)
{
	const struct td_collect_config config = { .command = (char *[]){ program, NULL },
						  .detached = true };
	TD_CLEANUP(td_child_deinit) struct td_child command;
	struct td_launch launch;
	TD_TRY(td_child_init(&command, &config, &launch));
	TD_TRY(td_child_hold(&command, &launch, NULL));
	assert_int_equal(access("began", F_OK), -1);
	TD_TRY(td_child_release(&command));
	while (!td_child_wait_status(&command, ret_status))
		usleep(1000);
	return NULL;
}

static void a_command_waits_for_its_release_and_lacks_the_daemons_secrets(void **state)
{
	(void)state;
	int status = 0;
	put_text("garbage", "\177ELF");
	assert_fails(run("./garbage", &status), TD_CANNOT_RUN, "format");
	assert_fails(run("./absent", &status), TD_NO_PROGRAM, "absent");
	assert_fails(run("garbage", &status), TD_NO_PROGRAM, "put ./ before it");
	put_text("killed", "#!/bin/sh\nkill -TERM $$\n");
	assert_ok(run("./killed", &status));
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
	setenv("TRACEDEPOT_TOKEN", "9", 1);
	put_text("script", "#!/bin/sh\n: >began\nexit ${TRACEDEPOT_TOKEN:-7}\n");
	assert_ok(run("./script", &status));
	assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_kernel_image_has_the_live_code_and_its_symbols),
		IN_FOLDER(the_kernel_image_has_generated_code_and_no_other_memory),
		IN_FOLDER(a_hidden_kernel_is_refused_with_the_remedy),
		IN_FOLDER(the_first_processor_is_read),
		IN_FOLDER(a_module_is_found_unless_it_is_another_build),
		IN_FOLDER(a_command_waits_for_its_release_and_lacks_the_daemons_secrets),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
