// Symbols and types from a vmlinux, for a dump without its own.
#include <ctype.h>
#include <gelf.h>
#include <string.h>

#include "trace/kernel/dump/internal.h"

static char letter_of(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr section = { 0 };
	gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section);
	int letter = section.sh_flags & SHF_EXECINSTR ? 't' : 'd';
	return (char)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? letter : toupper(letter));
}

static struct td_error *add_table(struct td_dump *dump, Elf *elf, Elf_Scn *section, size_t names)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(elf, names, entry.st_name);
		if (!name || entry.st_shndx == SHN_UNDEF || GELF_ST_TYPE(entry.st_info) == STT_FILE)
			continue;
		// Per-CPU variables that are counted from 0 do not move.
		uint64_t address = entry.st_value + (entry.st_value >> 63 ? dump->kaslr_offset : 0);
		TD_TRY(td_dump_add_symbol(
			dump,
			(struct td_dump_symbol){ address, name, .type = letter_of(elf, &entry) }));
	}
	return NULL;
}

// Another build's layouts would be misread in silence.
static struct td_error *check_match(struct td_dump *dump, const struct td_elf *elf)
{
	const char *build_id = td_dump_info(dump, "BUILD-ID");
	if (build_id && strcmp(build_id, elf->build_id) != 0)
		return td_error_new(TD_NOT_FOUND, "the vmlinux has build id %s, not %s",
				    elf->build_id, build_id);
	static const char *const names[] = { "_stext", "init_uts_ns", "init_top_pgt", "prb",
					     "log_buf" };
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		const struct td_dump_symbol *symbol = td_dump_symbol(dump, names[i]);
		uint64_t address;
		if (td_dump_info_symbol(dump, names[i], &address) &&
		    (!symbol || symbol->address != address))
			return td_error_new(TD_NOT_FOUND,
					    "the vmlinux is of another build: %s is elsewhere",
					    names[i]);
	}
	return NULL;
}

struct td_error *td_dump_load_vmlinux(struct td_dump *dump, int fd)
{
	TD_CLEANUP(td_elf_closep) struct td_elf *elf = NULL;
	TD_TRY(td_elf_open(fd, &elf));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		GElf_Shdr header;
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			TD_TRY(add_table(dump, elf->handle, section, header.sh_link));
	}
	TD_TRY(td_dump_sort_symbols(dump));
	TD_TRY(check_match(dump, elf));
	return td_dump_load_dwarf(dump, TD_TAKE(elf));
}
