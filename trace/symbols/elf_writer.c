// The file is: header, program headers, section headers, symbols, names, code, other sections.
// Sections and symbols share one table of names.
#include "trace/symbols/elf_writer.h"

enum section { NO_SECTION, SYMBOLS, NAMES, FIRST_CODE };

static struct td_error *check_room(const struct td_elf_writer *writer)
{
	if (writer->code.count + writer->sections.count + FIRST_CODE >= SHN_LORESERVE)
		return td_error_new(TD_TOO_LARGE, "too many ranges of code for one ELF file");
	return NULL;
}

struct td_error *td_elf_writer_add_code(struct td_elf_writer *writer, uint64_t address,
					uint64_t size, uint8_t **ret_bytes)
{
	TD_TRY(check_room(writer));
	TD_TRY(td_vec_reserve(&writer->code, 1));
	TD_TRY_ALLOC(*ret_bytes, calloc(1, size));
	return td_vec_push(&writer->code, (struct td_written_code){ address, size, *ret_bytes });
}

static uint32_t add_name(struct td_elf_writer *writer, const char *name)
{
	if (!writer->names.size)
		td_write_char(&writer->names, '\0');
	size_t offset = writer->names.size;
	td_write(&writer->names, name, strlen(name) + 1);
	return (uint32_t)offset;
}

struct td_error *td_elf_writer_add_section(struct td_elf_writer *writer, const char *name,
					   uint64_t size, uint8_t **ret_bytes)
{
	TD_TRY(check_room(writer));
	TD_TRY(td_vec_reserve(&writer->sections, 1));
	TD_TRY_ALLOC(*ret_bytes, calloc(1, size));
	return td_vec_push(&writer->sections,
			   (struct td_written_section){ add_name(writer, name), size, *ret_bytes });
}

struct td_error *td_elf_writer_add_function(struct td_elf_writer *writer, uint64_t address,
					    uint64_t size, const char *name)
{
	return td_vec_push(&writer->symbols, (Elf64_Sym){
						     .st_name = add_name(writer, name),
						     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
						     .st_value = address,
						     .st_size = size,
					     });
}

static int compare_code(const void *a, const void *b)
{
	const struct td_written_code *x = a, *y = b;
	return TD_COMPARE(x->address, y->address);
}

static int compare_symbols(const void *a, const void *b)
{
	const Elf64_Sym *x = a, *y = b;
	return TD_COMPARE(x->st_value, y->st_value) ?: TD_COMPARE(x->st_name, y->st_name);
}

// Sorts both, and gives each symbol its section.
static void arrange(struct td_elf_writer *writer)
{
	td_vec_sort(&writer->code, compare_code);
	td_vec_sort(&writer->symbols, compare_symbols);
	size_t next = 0, kept = 0;
	for (size_t i = 0; i < writer->code.count; i++) {
		struct td_written_code *code = &writer->code.items[i];
		if (i + 1 < writer->code.count)
			code->size = TD_MIN(code->size, code[1].address - code->address);
		for (; next < writer->symbols.count; next++) {
			Elf64_Sym symbol = writer->symbols.items[next];
			if (symbol.st_value < code->address)
				continue;
			if (symbol.st_value - code->address >= code->size)
				break;
			symbol.st_shndx = (uint16_t)(FIRST_CODE + i);
			writer->symbols.items[kept++] = symbol;
		}
	}
	writer->symbols.count = kept;
}

static void write_headers(struct td_elf_writer *writer, struct td_writer *out)
{
	uint16_t count = (uint16_t)writer->code.count;
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_shoff = sizeof(header) + count * sizeof(Elf64_Phdr),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = count,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)(FIRST_CODE + count + writer->sections.count),
		.e_shstrndx = NAMES,
	};
	Elf64_Shdr sections[FIRST_CODE] = { 0 };
	sections[SYMBOLS] = (Elf64_Shdr){
		add_name(writer, ".symtab"),
		SHT_SYMTAB,
		.sh_offset = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
		.sh_size = (1 + writer->symbols.count) * sizeof(Elf64_Sym),
		.sh_link = NAMES,
		.sh_info = 1,
		.sh_entsize = sizeof(Elf64_Sym),
	};
	uint32_t text = add_name(writer, ".text"), names = add_name(writer, ".strtab");
	sections[NAMES] =
		(Elf64_Shdr){ names, SHT_STRTAB,
			      .sh_offset = sections[SYMBOLS].sh_offset + sections[SYMBOLS].sh_size,
			      .sh_size = writer->names.size };
	const uint64_t code_offset = sections[NAMES].sh_offset + sections[NAMES].sh_size;

	td_write(out, &header, sizeof(header));
	uint64_t offset = code_offset;
	td_vec_each (code, &writer->code) {
		Elf64_Phdr segment = { PT_LOAD,	      PF_R | PF_X, offset,     code->address,
				       code->address, code->size,  code->size, 1 };
		td_write(out, &segment, sizeof(segment));
		offset += code->size;
	}
	td_write(out, sections, sizeof(sections));
	offset = code_offset;
	td_vec_each (code, &writer->code) {
		Elf64_Shdr section = { text,	      SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR,
				       code->address, offset,	    code->size };
		td_write(out, &section, sizeof(section));
		offset += code->size;
	}
	td_vec_each (other, &writer->sections) {
		Elf64_Shdr section = { other->name, SHT_PROGBITS, .sh_offset = offset,
				       .sh_size = other->size };
		td_write(out, &section, sizeof(section));
		offset += other->size;
	}
}

struct td_error *td_elf_writer_write(struct td_elf_writer *writer, struct td_writer *out)
{
	arrange(writer);
	write_headers(writer, out);
	TD_TRY(td_writer_finish(&writer->names));
	td_write(out, &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	td_vec_each (symbol, &writer->symbols)
		td_write(out, symbol, sizeof(*symbol));
	td_write(out, writer->names.data, writer->names.size);
	td_vec_each (code, &writer->code)
		td_write(out, code->bytes, code->size);
	td_vec_each (other, &writer->sections)
		td_write(out, other->bytes, other->size);
	return td_writer_finish(out);
}

void td_elf_writer_deinit(struct td_elf_writer *writer)
{
	td_vec_each (code, &writer->code)
		free(code->bytes);
	td_vec_free(&writer->code);
	td_vec_each (other, &writer->sections)
		free(other->bytes);
	td_vec_free(&writer->sections);
	td_vec_free(&writer->symbols);
	td_writer_deinit(&writer->names);
}
