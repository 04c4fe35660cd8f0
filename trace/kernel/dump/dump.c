#include <elf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "trace/kernel/dump/internal.h"

#define MAX_WARNINGS 32
#define MAX_VMCOREINFO_BYTES (64 << 10)
#define MACHINE_OFFSET 272

bool td_dump_recognise(struct td_bytes start)
{
	Elf64_Ehdr header;
	if (start.size < sizeof(header))
		return false;
	memcpy(&header, start.data, sizeof(header));
	return !memcmp(start.data, "KDUMP   ", 8) || td_dump_is_flattened(start) ||
	       (!memcmp(start.data, ELFMAG, SELFMAG) && header.e_type == ET_CORE);
}

const char *td_dump_info(const struct td_dump *dump, const char *key)
{
	size_t length = strlen(key);
	for (size_t at = 0; at < dump->vmcoreinfo.size;) {
		const char *line = (const char *)dump->vmcoreinfo.data + at;
		if (!strncmp(line, key, length) && line[length] == '=')
			return line + length + 1;
		at += strlen(line) + 1;
	}
	return NULL;
}

bool td_dump_info_symbol(const struct td_dump *dump, const char *name, uint64_t *ret)
{
	char key[64];
	snprintf(key, sizeof(key), "SYMBOL(%s)", name);
	return td_parse_u64(td_dump_info(dump, key) ?: "", 16, ret);
}

// 0 if it is absent.
static uint64_t info_number(const struct td_dump *dump, const char *key)
{
	int64_t value = 0;
	td_parse_i64(td_dump_info(dump, key) ?: "", &value);
	return (uint64_t)value;
}

void td_dump_warn(struct td_dump *dump, struct td_error *err, const char *what, ...)
{
	if (err && dump->warnings.list.count <= MAX_WARNINGS) {
		char context[256];
		va_list arguments;
		va_start(arguments, what);
		vsnprintf(context, sizeof(context), what, arguments);
		va_end(arguments);
		err = td_error_wrap(err, "%s", context);
		bool is_last = dump->warnings.list.count == MAX_WARNINGS;
		uint32_t number;
		td_error_free(td_names_intern(&dump->warnings,
					      is_last ? "more is missing" : err->message, &number));
	}
	td_error_free(err);
}

const char *td_dump_warning(const struct td_dump *dump, size_t number)
{
	return number < dump->warnings.list.count ? dump->warnings.list.items[number] : NULL;
}

bool td_dump_register(struct td_dump *dump, uint32_t note, const char *name, uint64_t *ret)
{
	char key[64];
	snprintf(key, sizeof(key), "cpu.%u.reg.%s", note, name);
	return kdump_get_number_attr(dump->file, key, ret) == KDUMP_OK;
}

// Of the utsname in a compressed dump, QEMU fills in only this, and libkdumpfile then ignores it.
static bool header_names_x86_64(int fd)
{
	char machine[sizeof(KDUMP_ARCH_X86_64)];
	return pread(fd, machine, sizeof(machine), MACHINE_OFFSET) == sizeof(machine) &&
	       !memcmp(machine, KDUMP_ARCH_X86_64, sizeof(machine));
}

static struct td_error *open_file(struct td_dump *dump, int fd)
{
	uint8_t start[sizeof(Elf64_Ehdr)] = { 0 };
	if (pread(fd, start, sizeof(start), 0) < 0)
		return td_error_os("cannot read the dump");
	if (td_dump_is_flattened((struct td_bytes){ start, sizeof(start) }))
		TD_TRY(td_dump_rearrange(fd, &dump->fd));
	else if ((dump->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return td_error_os("cannot keep the dump open");

	TD_TRY_ALLOC(dump->file, kdump_new());
	if (header_names_x86_64(dump->fd))
		kdump_set_string_attr(dump->file, KDUMP_ATTR_ARCH_NAME, KDUMP_ARCH_X86_64);
	// Mapped, the file would count as our memory, and reading past a cut would raise SIGBUS.
	if (kdump_set_number_attr(dump->file, KDUMP_ATTR_FILE_MMAP_POLICY, KDUMP_MMAP_NEVER) ||
	    kdump_open_fd(dump->file, dump->fd))
		// It is never freed, because libkdumpfile 0.5.1 may crash on that now.
		return td_error_new(TD_INVALID, "the dump's headers are damaged or cut short: %s",
				    kdump_get_err(TD_TAKE(dump->file)));
	const char *machine = "an unknown machine";
	kdump_get_string_attr(dump->file, KDUMP_ATTR_ARCH_NAME, &machine);
	if (strcmp(machine, KDUMP_ARCH_X86_64) != 0)
		return td_error_new(TD_UNRECOGNISED,
				    "this is a dump of %s, and only those of x86_64 are read",
				    machine);
	kdump_attr_t map = { KDUMP_BITMAP };
	if (kdump_get_typed_attr(dump->file, KDUMP_ATTR_FILE_PAGEMAP, &map) == KDUMP_OK)
		dump->pages = map.val.bitmap;
	return NULL;
}

static struct td_error *read_vmcoreinfo(struct td_dump *dump)
{
	// This also sets up address translation. If that fails, the kernel's image is still read.
	kdump_set_string_attr(dump->file, KDUMP_ATTR_OSTYPE, "linux");
	if (kdump_get_addrxlat(dump->file, &dump->translator, &dump->address_map))
		dump->translator = NULL;
	char *text = NULL;
	if (kdump_vmcoreinfo_raw(dump->file, &text) == KDUMP_OK) {
		dump->vmcoreinfo =
			(struct td_bytes){ (uint8_t *)text, strnlen(text, MAX_VMCOREINFO_BYTES) };
		while ((text = strchr(text, '\n')))
			*text++ = '\0';
	}
	// An ELF core may be a process's, but the other format is only ever a kernel's.
	const char *format = NULL;
	kdump_get_string_attr(dump->file, KDUMP_ATTR_FILE_FORMAT, &format);
	if (!td_dump_info(dump, "OSRELEASE"))
		return td_error_new(
			td_text_equal(format, "elf") ? TD_UNRECOGNISED : TD_INVALID,
			"this core file has no VMCOREINFO, so it is cut short or is not a kernel's. "
			"Send a vmcore from kdump, or from QEMU with '-device vmcoreinfo'");
	td_parse_u64(td_dump_info(dump, "KERNELOFFSET") ?: "", 16, &dump->kaslr_offset);
	dump->phys_base = info_number(dump, "NUMBER(phys_base)");
	dump->image_bytes = info_number(dump, "NUMBER(KERNEL_IMAGE_SIZE)");
	dump->encryption_mask = info_number(dump, "NUMBER(sme_mask)");
	dump->page_table_levels = info_number(dump, "NUMBER(pgtable_l5_enabled)") ? 5 : 4;
	return NULL;
}

// Without them, a vmlinux would be of no help.
static struct td_error *check_variables(struct td_dump *dump)
{
	uint64_t address;
	char byte;
	if (!td_dump_info_symbol(dump, "init_uts_ns", &address))
		return NULL;
	TD_CLEANUP(td_error_freep) struct td_error *err = td_dump_read(dump, address, &byte, 1);
	if (!err)
		return NULL;
	return td_error_new(TD_INVALID, "the dump lacks the kernel's own variables: %s",
			    err->message);
}

struct td_error *td_dump_open(int fd, struct td_dump **ret)
{
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_TRY_ALLOC(dump, calloc(1, sizeof(*dump)));
	dump->fd = -1;
	TD_TRY(open_file(dump, fd));
	TD_TRY(read_vmcoreinfo(dump));
	TD_TRY(td_dump_find_cut(dump));
	TD_TRY(check_variables(dump));
	*ret = TD_TAKE(dump);
	return NULL;
}

static void unload(struct td_dump *dump)
{
	if (dump->types)
		dump->type_source->release(TD_TAKE(dump->types));
	td_names_deinit(&dump->member_paths);
	td_vec_free(&dump->members);
	td_vec_free(&dump->symbols);
	td_vec_free(&dump->symbol_by_name);
	td_names_deinit(&dump->symbol_names);
}

struct td_error *td_dump_load(struct td_dump *dump, int vmlinux_fd)
{
	unload(dump);
	if (vmlinux_fd >= 0) {
		TD_TRY(td_dump_load_vmlinux(dump, vmlinux_fd));
	} else {
		TD_TRY(td_error_wrap(td_dump_load_kallsyms(dump), "cannot read kallsyms"));
		TD_TRY(td_error_wrap(td_dump_load_btf(dump), "cannot read BTF"));
	}
	return td_dump_load_module_symbols(dump);
}

void td_dump_close(struct td_dump *dump)
{
	unload(dump);
	td_names_deinit(&dump->warnings);
	free((void *)dump->vmcoreinfo.data);
	if (dump->translator) {
		addrxlat_sys_decref(dump->address_map);
		addrxlat_ctx_decref(dump->translator);
	}
	if (dump->file)
		kdump_free(dump->file);
	td_closep(&dump->fd);
	free(dump);
}
