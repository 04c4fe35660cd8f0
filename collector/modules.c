#include "collector/modules.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/text.h"
#include "collector/supplements.h"
#include "trace/bundle/unpack/packed_elf.h"
#include "trace/perf/build_id.h"

// A kernel module may be compressed.
static struct td_error *open_elf(int fd, const char *path, struct td_elf **ret)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_elf_open(fd, ret);
	if (!err || !strstr(path, ".ko"))
		return TD_TAKE(err);
	TD_CLEANUP(td_file_unmap) struct td_bytes packed = { 0 };
	TD_TRY(td_file_map(fd, &packed));
	return td_packed_elf_open(packed, ret);
}

struct td_elf *td_module_open(const char *path, const char *build_id)
{
	// What was mapped may be a device.
	struct stat st;
	if (!path || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return NULL;
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct td_elf *elf = NULL;
	if (fd >= 0)
		td_error_free(open_elf(fd, path, &elf));
	if (elf && build_id && !td_perf_build_id_fits(build_id, elf->build_id))
		td_elf_close(TD_TAKE(elf));
	return elf;
}

// Every 64-bit process on this kernel has the same one as we do.
static struct td_error *save_vdso(const char *path)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return NULL;
	TD_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0)
		return td_error_os("cannot write %s", path);
	// Its section headers come last.
	return td_write_all(fd, header,
			    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

// Takes `path`, which may be NULL.
static bool try_debug_file(struct td_module *module, char *path)
{
	TD_CLEANUP(td_elf_closep) struct td_elf *debug = td_module_open(path, module->build_id);
	if (debug && debug->has_debug_info)
		module->debug_file = path;
	else
		free(path);
	return module->debug_file;
}

// Looks where GDB does. Only a build id can show that the file belongs.
static void find_debug_file(struct td_module *module, const struct td_elf *elf)
{
	const char *id = elf->build_id;
	if (elf->has_debug_info || !elf->has_gnu_build_id ||
	    try_debug_file(module,
			   td_format(TD_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2)))
		return;
	struct td_bytes link = td_elf_find_section(elf, ".gnu_debuglink").bytes;
	if (!link.size || !memchr(link.data, '\0', link.size))
		return;
	int folder = (int)(td_base_name(module->file) - module->file);
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { TD_DEBUG_FOLDER, "" } };
	for (size_t i = 0; i < TD_COUNT(places); i++) {
		if (try_debug_file(module,
				   td_format("%s%.*s%s%s", places[i][0], folder, module->file,
					     places[i][1], (const char *)link.data)))
			return;
	}
}

struct td_error *td_module_try_debug_file(struct td_module *module, char *path)
{
	if (!path)
		return td_error_no_memory();
	if (module->debug_file)
		free(path);
	else
		try_debug_file(module, path);
	return NULL;
}

struct td_error *td_module_try_file(struct td_module *module, char *path)
{
	TD_AUTO_FREE char *candidate = NULL;
	TD_TRY_ALLOC(candidate, path);
	TD_CLEANUP(td_elf_closep)
	struct td_elf *elf = module->file ? NULL : td_module_open(candidate, module->build_id);
	if (!elf || !elf->has_code)
		return NULL;
	if (!module->build_id)
		TD_TRY_ALLOC(module->build_id, strdup(elf->build_id));
	module->file = TD_TAKE(candidate);
	if (!module->debug_file)
		find_debug_file(module, elf);
	return NULL;
}

// Our own path outlives the process, so it is better if it is the same file.
static bool is_same_file(const char *a, const char *b)
{
	struct stat x, y;
	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

struct td_error *td_module_locate(struct td_module *module, const char *folder, pid_t pid)
{
	if (module->file)
		return NULL;
	const char *path = module->system_path;
	TD_AUTO_FREE char *other = NULL;
	if (strcmp(path, "[vdso]") == 0) {
		TD_TRY_ALLOC(other, td_format("%s/vdso.so", folder));
		TD_TRY(save_vdso(other));
		return td_module_try_file(module, TD_TAKE(other));
	}
	if (*path != '/')
		return NULL;
	if (pid) {
		TD_TRY_ALLOC(other, td_format("/proc/%d/root%s", pid, path));
		if (!is_same_file(other, path))
			TD_TRY(td_module_try_file(module, TD_TAKE(other)));
	}
	return td_module_try_file(module, strdup(path));
}

struct td_error *td_modules_locate(struct td_bundle *bundle, const char *folder, pid_t pid)
{
	td_vec_each (module, &bundle->modules)
		TD_TRY(td_module_locate(module, folder, pid));
	TD_AUTO_FREE char *root = NULL;
	TD_TRY_ALLOC(root, pid ? td_format("/proc/%d/root", pid) : strdup(""));
	return td_supplements_locate(bundle, root);
}
