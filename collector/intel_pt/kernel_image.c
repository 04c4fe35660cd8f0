#include "collector/intel_pt/kernel_image.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/symbols/elf_writer.h"

#define MAX_RANGE_BYTES ((uint64_t)1 << 30)

TD_DEFINE_CLEANUP(FILE, fclose)

struct kernel {
	const char *proc_root;
	uint64_t text_start, text_end;
	int kcore_fd;
	TD_VEC(Elf64_Phdr) kcore_segments;
	struct td_elf_writer image;
};

static void kernel_deinit(struct kernel *kernel)
{
	td_closep(&kernel->kcore_fd);
	td_vec_free(&kernel->kcore_segments);
	td_elf_writer_deinit(&kernel->image);
}

// Calls `take` with the first words of each line of a file in /proc. Absent words are empty.
static struct td_error *each_line(struct kernel *kernel, const char *name,
				  struct td_error *(*take)(struct kernel *, const char **words))
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/%s", kernel->proc_root, name));
	// A kernel may be built without either file.
	TD_CLEANUP(fclosep) FILE *file = fopen(path, "re");
	if (!file)
		return errno == ENOENT ? NULL : td_error_os("cannot read %s", path);
	TD_AUTO_FREE char *line = NULL;
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
		const char *words[6];
		char *rest = line;
		for (size_t i = 0; i < TD_COUNT(words); i++)
			words[i] = strtok_r(NULL, " \t\n", &rest) ?: "";
		TD_TRY(take(kernel, words));
	}
	return NULL;
}

// ADDRESS TYPE NAME [MODULE]
static struct td_error *take_symbol(struct kernel *kernel, const char **words)
{
	uint64_t address = 0;
	if (!td_parse_u64(words[0], 16, &address))
		return NULL;
	if (strcmp(words[2], "_stext") == 0)
		kernel->text_start = address;
	else if (strcmp(words[2], "_etext") == 0)
		kernel->text_end = address;
	else if (strcmp(words[2], "_text") != 0 && strpbrk(words[1], "tTwW"))
		return td_elf_writer_add_function(&kernel->image, address, words[2]);
	return NULL;
}

static struct td_error *open_kcore(struct kernel *kernel)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/kcore", kernel->proc_root));
	kernel->kcore_fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header = { 0 };
	if (kernel->kcore_fd < 0 || pread(kernel->kcore_fd, &header, sizeof(header), 0) < 0)
		return td_error_new(TD_FORBIDDEN,
				    "cannot read the kernel's code from %s: %m; that takes root "
				    "(CAP_SYS_RAWIO), CONFIG_PROC_KCORE, and no kernel lockdown",
				    path);
	if (memcmp(header.e_ident, ELFMAG "\2", SELFMAG + 1) == 0) {
		TD_TRY(td_vec_resize(&kernel->kcore_segments, header.e_phnum));
		ssize_t size = (ssize_t)(header.e_phnum * sizeof(Elf64_Phdr));
		if (pread(kernel->kcore_fd, kernel->kcore_segments.items, (size_t)size,
			  (off_t)header.e_phoff) == size)
			return NULL;
	}
	return td_error_new(TD_INTERNAL, "%s is not the core file of a 64-bit kernel", path);
}

static struct td_error *kernel_open(struct kernel *kernel)
{
	TD_TRY(each_line(kernel, "kallsyms", take_symbol));
	if (!kernel->text_start || kernel->text_end <= kernel->text_start)
		return td_error_new(TD_FORBIDDEN,
				    "%s/kallsyms does not give the address of _stext; run as root, "
				    "with sysctl kernel.kptr_restrict below 2",
				    kernel->proc_root);
	return open_kcore(kernel);
}

// Leaves *ret_found false if kcore lacks the range.
static struct td_error *copy_code(struct kernel *kernel, uint64_t address, uint64_t size,
				  bool *ret_found)
{
	td_vec_each (segment, &kernel->kcore_segments) {
		uint64_t offset = address - segment->p_vaddr;
		if (segment->p_type != PT_LOAD || offset >= segment->p_filesz ||
		    size > TD_MIN(segment->p_filesz - offset, MAX_RANGE_BYTES))
			continue;
		uint8_t *bytes = NULL;
		TD_TRY(td_elf_writer_add_code(&kernel->image, address, size, &bytes));
		size_t got = 0;
		if (lseek(kernel->kcore_fd, (off_t)(segment->p_offset + offset), SEEK_SET) < 0)
			return td_error_os("cannot read kcore at 0x%" PRIx64, address);
		TD_TRY(td_error_wrap(td_read_all(kernel->kcore_fd, bytes, size, &got), "kcore"));
		*ret_found = got == size;
		break;
	}
	return NULL;
}

// NAME SIZE USERS DEPENDENTS STATE 0xADDRESS
static struct td_error *take_module(struct kernel *kernel, const char **words)
{
	uint64_t size = 0, address = 0;
	if (!td_parse_u64(words[1], 10, &size) || !td_starts_with(words[5], "0x") ||
	    !td_parse_u64(words[5] + 2, 16, &address) || address < kernel->text_end || !size)
		return NULL;
	return copy_code(kernel, address, size, &(bool){ false });
}

struct td_error *td_kernel_image_check(const char *proc_root)
{
	TD_CLEANUP(kernel_deinit) struct kernel kernel = { proc_root, .kcore_fd = -1 };
	return kernel_open(&kernel);
}

struct td_error *td_kernel_image_save(const char *proc_root, const char *folder,
				      struct td_bundle *bundle)
{
	TD_CLEANUP(kernel_deinit) struct kernel kernel = { proc_root, .kcore_fd = -1 };
	TD_TRY(kernel_open(&kernel));
	bool found = false;
	TD_TRY(copy_code(&kernel, kernel.text_start, kernel.text_end - kernel.text_start, &found));
	if (!found)
		return td_error_new(TD_INTERNAL, "%s/kcore does not hold the kernel's text",
				    proc_root);
	TD_TRY(each_line(&kernel, "modules", take_module));

	struct td_mapping mapping = { (uint32_t)bundle->modules.count, kernel.text_start };
	TD_TRY(td_vec_push(&bundle->modules, (struct td_module){ 0 }));
	struct td_module *module = td_vec_last(&bundle->modules);
	TD_TRY_ALLOC(module->system_path, strdup("vmlinux"));
	TD_TRY_ALLOC(module->file, td_format("%s/vmlinux", folder));
	TD_AUTO_CLOSE int fd = open(module->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return td_error_os("cannot write %s", module->file);
	TD_TRY(td_elf_writer_write(&kernel.image, fd));
	return td_vec_push(&bundle->kernel.mappings, mapping);
}
