#include "trace/symbols/elf.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/writer.h"
#include "trace/symbols/go_table.h"
#include "trace/symbols/intervals.h"

// LLDB takes a shorter note for no build id at all.
#define BUILD_ID_MIN_BYTES 4

static struct td_error *damaged(void)
{
	return td_error_new(TD_INVALID, "the ELF file is damaged (%s); copy it again",
			    elf_errmsg(-1));
}

static bool is_inside(const struct td_elf *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->bytes.size && size <= elf->bytes.size - offset;
}

static struct td_error *check_inside(const struct td_elf *elf, uint64_t offset, uint64_t size)
{
	if (size && !is_inside(elf, offset, size))
		return td_error_new(TD_INVALID,
				    "the ELF file is cut short at %zu bytes; copy it again",
				    elf->bytes.size);
	return NULL;
}

const char *td_elf_section_name(const struct td_elf *elf, struct Elf_Scn *section)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf->handle, &names) < 0 || !gelf_getshdr(section, &header))
		return "";
	return elf_strptr(elf->handle, names, header.sh_name) ?: "";
}

struct td_section td_elf_find_section(const struct td_elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) && header.sh_size &&
		    header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL &&
		    is_inside(elf, header.sh_offset, header.sh_size) &&
		    td_text_equal(td_elf_section_name(elf, section), name))
			return (struct td_section){ header.sh_addr,
						    { elf->bytes.data + header.sh_offset,
						      header.sh_size } };
	}
	return (struct td_section){ 0 };
}

uint64_t td_elf_find_symbol(const struct td_elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
			continue;
		Elf_Data *symbols = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; i < INT_MAX && gelf_getsym(symbols, i, &symbol); i++)
			if (td_text_equal(elf_strptr(elf->handle, header.sh_link, symbol.st_name),
					  name))
				return symbol.st_value;
		break;
	}
	return 0;
}

struct td_error *td_elf_list_code(const struct td_elf *elf, struct td_intervals *code)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			TD_TRY(td_vec_push(
				code, (struct td_interval){ header.sh_addr,
							    header.sh_addr + header.sh_size }));
	}
	size_t stand_ins = code->count ? 0 : elf->segment_count;
	for (size_t i = 0; i < stand_ins; i++) {
		const struct td_code_segment *segment = &elf->segments[i];
		TD_TRY(td_vec_push(code, (struct td_interval){ segment->address,
							       segment->address + segment->size }));
	}
	return td_intervals_flatten(code);
}

// A separate debug file keeps the headers of the code sections, but not their contents.
static struct td_error *read_sections(struct td_elf *elf, bool *ret_code_was_removed)
{
	bool has_code = false, lacks_code = false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header))
			return damaged();
		bool has_contents = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
		if (header.sh_flags & SHF_EXECINSTR && header.sh_size)
			*(has_contents ? &has_code : &lacks_code) = true;
		if (!has_contents)
			continue;
		TD_TRY(check_inside(elf, header.sh_offset, header.sh_size));
		const char *name = td_elf_section_name(elf, section);
		if (td_text_equal(name, ".debug_info") || td_text_equal(name, ".zdebug_info"))
			elf->has_debug_info = true;
	}
	elf->describes_code = has_code || lacks_code;
	elf->is_kernel_module =
		has_code && !elf->is_32_bit && td_elf_find_section(elf, ".modinfo").bytes.size;
	*ret_code_was_removed = lacks_code && !has_code;
	return NULL;
}

static struct td_error *read_segments(struct td_elf *elf, bool code_was_removed)
{
	size_t count;
	if (elf_getphdrnum(elf->handle, &count) < 0 || count > INT_MAX)
		return damaged();
	TD_TRY_ALLOC(elf->segments, calloc(count + 1, sizeof(*elf->segments)));
	bool is_first = true;
	for (int i = 0; i < (int)count; i++) {
		GElf_Phdr header;
		if (!gelf_getphdr(elf->handle, i, &header))
			return damaged();
		if (header.p_type != PT_LOAD)
			continue;
		if (is_first)
			elf->first_load_address = header.p_vaddr;
		is_first = false;
		if (code_was_removed)
			continue;
		TD_TRY(check_inside(elf, header.p_offset, header.p_filesz));
		if (header.p_flags & PF_X && header.p_filesz)
			elf->segments[elf->segment_count++] =
				(struct td_code_segment){ header.p_vaddr, header.p_offset,
							  TD_MIN(header.p_filesz,
								 UINT64_MAX - header.p_vaddr) };
	}
	return NULL;
}

static void read_build_id(struct td_elf *elf)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(elf->handle, &id);
	elf->has_gnu_build_id = size >= BUILD_ID_MIN_BYTES && size <= TD_BUILD_ID_MAX_BYTES;
	if (elf->has_gnu_build_id) {
		td_hex_encode(id, (size_t)size, elf->build_id);
		return;
	}
	GElf_Word crc;
	if (!dwelf_elf_gnu_debuglink(elf->handle, &crc))
		crc = (GElf_Word)crc32_z(0, elf->bytes.data, elf->bytes.size);
	crc = htole32(crc);
	td_hex_encode(&crc, sizeof(crc), elf->build_id);
}

static struct td_error *read_header(struct td_elf *elf)
{
	GElf_Ehdr header;
	if (!elf->handle || !gelf_getehdr(elf->handle, &header))
		return damaged();
	// libelf passes silently over tables that lie beyond the end.
	TD_TRY(check_inside(elf, header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize));
	TD_TRY(check_inside(elf, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize));
	elf->is_x86 = header.e_machine == EM_X86_64 || header.e_machine == EM_386;
	elf->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;
	elf->entry = header.e_entry;
	return NULL;
}

struct td_error *td_elf_open(int fd, struct td_elf **ret)
{
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY_ALLOC(elf, calloc(1, sizeof(*elf)));
	TD_TRY(td_file_map(fd, &elf->bytes));
	if (elf->bytes.size < SELFMAG || memcmp(elf->bytes.data, ELFMAG, SELFMAG) != 0)
		return td_error_new(TD_UNRECOGNISED, "not an ELF file");
	TD_TRY(check_inside(elf, 0, sizeof(Elf32_Ehdr)));

	// Not elf_memory(): that writes to the headers of the sections that it unpacks.
	elf_version(EV_CURRENT);
	elf->handle = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	bool code_was_removed = false;
	TD_TRY(read_header(elf));
	TD_TRY(read_sections(elf, &code_was_removed));
	TD_TRY(read_segments(elf, code_was_removed));
	elf->is_kernel_module &= !elf->segment_count;
	elf->has_code = elf->segment_count || elf->is_kernel_module;
	read_build_id(elf);
	elf->has_go_table = td_go_table_find(elf, &(struct td_go_table){ 0 });
	if (elf_cntl(elf->handle, ELF_C_FDREAD) < 0)
		return damaged();
	*ret = TD_TAKE(elf);
	return NULL;
}

struct td_error *td_elf_open_made(struct td_error *(*write)(void *context, struct td_writer *out),
				  void *context, struct td_elf **ret)
{
	TD_AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot make a file in memory");
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	TD_TRY(write(context, &out));
	TD_TRY(td_writer_finish(&out));
	return td_elf_open(fd, ret);
}

void td_elf_close(struct td_elf *elf)
{
	if (!elf)
		return;
	elf_end(elf->handle);
	td_file_unmap(&elf->bytes);
	td_vec_each (unpacked, &elf->unpacked)
		free((void *)unpacked->bytes.data);
	td_vec_free(&elf->unpacked);
	free(elf->segments);
	free(elf);
}
