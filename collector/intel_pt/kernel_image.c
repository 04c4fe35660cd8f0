#include "collector/intel_pt/kernel_image.h"

#include <errno.h>
#include <fcntl.h>

#include "base/number.h"
#include "base/text.h"
#include "collector/intel_pt/kernel_extras.h"

// Leaves *ret NULL for a file that the kernel was built without.
static struct td_error *open_text(const char *proc_root, const char *name, FILE **ret)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/%s", proc_root, name));
	*ret = fopen(path, "re");
	return *ret || errno == ENOENT ? NULL : td_error_os("cannot read %s", path);
}

static struct td_error *open_kernel(const char *proc_root, struct td_kcore *kcore)
{
	TD_CLEANUP(fclosep) FILE *kallsyms = NULL;
	TD_TRY(open_text(proc_root, "kallsyms", &kallsyms));
	if (kallsyms)
		TD_TRY(td_kcore_read_symbols(kcore, kallsyms));
	if (!kcore->stext || kcore->etext <= kcore->stext)
		return td_error_new(TD_FORBIDDEN,
				    "%s/kallsyms does not give the address of _stext; run as root, "
				    "with sysctl kernel.kptr_restrict below 2",
				    proc_root);
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/kcore", proc_root));
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return td_error_new(TD_FORBIDDEN,
				    "cannot read the kernel's code from %s: %m; that takes root "
				    "(CAP_SYS_RAWIO), CONFIG_PROC_KCORE, and no kernel lockdown",
				    path);
	return td_error_wrap(td_kcore_open(kcore, fd), "%s", proc_root);
}

// NAME SIZE USERS DEPENDENTS STATE 0xADDRESS
static struct td_error *copy_module(const struct td_kcore *kcore, char *line,
				    struct td_elf_writer *image)
{
	const char *words[6];
	for (size_t i = 0; i < TD_COUNT(words); i++)
		words[i] = strtok_r(NULL, " \t\n", &line) ?: "";
	uint64_t size = 0, address = 0;
	if (!td_parse_u64(words[1], 10, &size) || !td_starts_with(words[5], "0x") ||
	    !td_parse_u64(words[5] + 2, 16, &address) || address < kcore->etext)
		return NULL;
	return td_kcore_copy(kcore, address, size, image);
}

static struct td_error *copy_kernel(const char *proc_root, const struct td_kcore *kcore,
				    struct td_elf_writer *image)
{
	uint64_t size = kcore->etext - kcore->stext;
	TD_TRY(td_kcore_copy(kcore, kcore->stext, size, image));
	if (!image->code.count || image->code.items[0].size < size)
		return td_error_new(TD_INTERNAL, "%s/kcore does not hold the kernel's text",
				    proc_root);
	TD_CLEANUP(fclosep) FILE *modules = NULL;
	TD_TRY(open_text(proc_root, "modules", &modules));
	TD_AUTO_FREE char *line = NULL;
	for (size_t capacity = 0; modules && getline(&line, &capacity, modules) > 0;)
		TD_TRY(copy_module(kcore, line, image));
	return td_kernel_extras_copy(kcore, image);
}

struct td_error *td_kernel_image_check(const char *proc_root)
{
	TD_CLEANUP(td_kcore_deinit) struct td_kcore kcore = { .fd = -1 };
	return open_kernel(proc_root, &kcore);
}

struct td_error *td_kernel_image_save(const char *proc_root, const char *folder,
				      struct td_bundle *bundle)
{
	TD_CLEANUP(td_kcore_deinit) struct td_kcore kcore = { .fd = -1 };
	TD_TRY(open_kernel(proc_root, &kcore));
	TD_CLEANUP(td_elf_writer_deinit) struct td_elf_writer image = { 0 };
	TD_TRY(copy_kernel(proc_root, &kcore, &image));

	struct td_mapping mapping = { (uint32_t)bundle->modules.count, kcore.stext };
	TD_TRY(td_vec_push(&bundle->modules, (struct td_module){ 0 }));
	struct td_module *module = td_vec_last(&bundle->modules);
	TD_TRY_ALLOC(module->system_path, strdup("vmlinux"));
	TD_TRY_ALLOC(module->file, td_format("%s/vmlinux", folder));
	TD_AUTO_CLOSE int fd = open(module->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return td_error_os("cannot write %s", module->file);
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	TD_TRY(td_elf_writer_write(&image, &out));
	return td_vec_push(&bundle->kernel.mappings, mapping);
}
