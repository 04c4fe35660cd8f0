#include "collector/translator/runtime/loading/library.h"

#include <fcntl.h>

// For a failed assertion, or anything else that we do not have.
static void unavailable(void)
{
	__builtin_trap();
}

static uint64_t resolve(const struct td_library *library, const Elf64_Sym *symbol)
{
	const char *name = library->names + symbol->st_name;
	if (symbol->st_shndx != SHN_UNDEF)
		return library->bias + symbol->st_value;
	return td_is_same_text(name, "memcpy") ? (uintptr_t)memcpy :
	       td_is_same_text(name, "memset") ? (uintptr_t)memset :
	       td_is_same_text(name, "strlen") ? (uintptr_t)strlen :
						 (uintptr_t)unavailable;
}

static bool relocate(const struct td_library *library, uint64_t table, uint64_t size)
{
	const Elf64_Rela *entries = td_pointer(library->bias + table);
	for (const Elf64_Rela *entry = entries; entry < entries + size / sizeof(*entry); entry++) {
		uint64_t type = ELF64_R_TYPE(entry->r_info), value = library->bias;
		if (type == R_X86_64_64 || type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT)
			value = resolve(library, &library->symbols[ELF64_R_SYM(entry->r_info)]);
		else if (type != R_X86_64_RELATIVE)
			return false;
		*(uint64_t *)td_pointer(library->bias + entry->r_offset) =
			value + (uint64_t)entry->r_addend;
	}
	return true;
}

bool td_library_load(const char *path, struct td_library *ret)
{
	struct td_elf_image image;
	int fd = (int)td_sys(SYS_open, path, O_RDONLY | O_CLOEXEC);
	bool is_mapped = td_image_read(fd, &image) && td_image_map(fd, 0, &image);
	td_sys(SYS_close, fd);
	const Elf64_Phdr *dynamic = is_mapped ? td_image_segment(&image, PT_DYNAMIC) : NULL;
	if (!dynamic)
		return false;
	uint64_t values[DT_NUM] = { 0 };
	for (const Elf64_Dyn *entry = td_pointer(image.bias + dynamic->p_vaddr); entry->d_tag;
	     entry++)
		if (entry->d_tag < DT_NUM)
			values[entry->d_tag] = entry->d_un.d_val;
	*ret = (struct td_library){ image.bias, td_pointer(image.bias + values[DT_SYMTAB]),
				    td_pointer(image.bias + values[DT_STRTAB]) };
	return !values[DT_RELR] && relocate(ret, values[DT_RELA], values[DT_RELASZ]) &&
	       relocate(ret, values[DT_JMPREL], values[DT_PLTRELSZ]);
}

void *td_library_find(const struct td_library *library, const char *name)
{
	// The linker puts the names just after the symbols.
	for (const Elf64_Sym *symbol = library->symbols;
	     (const char *)(symbol + 1) <= library->names; symbol++)
		if (symbol->st_shndx != SHN_UNDEF &&
		    td_is_same_text(library->names + symbol->st_name, name))
			return td_pointer(library->bias + symbol->st_value);
	return NULL;
}
