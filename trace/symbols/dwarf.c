#include "trace/symbols/dwarf.h"

#include <gelf.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/text.h"

#define COMPRESSED_WITH_ZSTD 2 // ELFCOMPRESS_ZSTD, which older headers lack
#define MAX_UNPACKED_BYTES ((uint64_t)4 << 30)
#define MAX_ZLIB_RATIO 1032 // no stream can do better
#define UNIT_TYPE_OFFSET 6

static const char *const names[TD_DEBUG_SECTIONS] = {
	[TD_DEBUG_INFO] = "info",
	[TD_DEBUG_TYPES] = "types",
	[TD_DEBUG_ABBREV] = "abbrev",
	[TD_DEBUG_STR] = "str",
	[TD_DEBUG_STR_OFFSETS] = "str_offsets",
	[TD_DEBUG_LINE] = "line",
	[TD_DEBUG_LINE_STR] = "line_str",
	[TD_DEBUG_ADDR] = "addr",
	[TD_DEBUG_RANGES] = "ranges",
	[TD_DEBUG_RNGLISTS] = "rnglists",
	[TD_DEBUG_FRAME] = "frame",
	[TD_DEBUG_LOC] = "loc",
	[TD_DEBUG_LOCLISTS] = "loclists",
	[TD_DEBUG_CU_INDEX] = "cu_index",
};

static const char *suffix_of(const struct td_dwarf *dwarf, enum td_debug_section section)
{
	return dwarf->is_split && section != TD_DEBUG_CU_INDEX ? ".dwo" : "";
}

static struct td_error *cannot_unpack(const char *cause)
{
	return td_error_new(TD_INVALID, "the compressed DWARF cannot be read: %s", cause);
}

TD_DEFINE_CLEANUP(struct libdeflate_decompressor, libdeflate_free_decompressor)

// libelf would use zlib, which takes twice as long.
static struct td_error *unpack_zlib(struct td_bytes packed, uint8_t *data, size_t size)
{
	TD_CLEANUP(libdeflate_free_decompressorp) struct libdeflate_decompressor *state = NULL;
	TD_TRY_ALLOC(state, libdeflate_alloc_decompressor());
	// As in libelf, one stream may follow another.
	for (size_t done = 0, taken, made; done < size; done += made) {
		if (libdeflate_zlib_decompress_ex(state, packed.data, packed.size, data + done,
						  size - done, &taken, &made) != LIBDEFLATE_SUCCESS)
			return cannot_unpack("a section is damaged");
		packed = (struct td_bytes){ packed.data + taken, packed.size - taken };
	}
	return NULL;
}

// libelf can do this only from version 0.189 on.
static struct td_error *unpack_zstd(struct td_bytes packed, uint8_t *data, size_t size)
{
	size_t got = ZSTD_decompress(data, size, packed.data, packed.size);
	if (got == size)
		return NULL;
	return cannot_unpack(ZSTD_isError(got) ? ZSTD_getErrorName(got) : "a section is cut short");
}

static struct td_error *unpack(struct td_elf *elf, Elf_Scn *section, const GElf_Chdr *compression,
			       struct td_bytes *ret)
{
	td_vec_each (unpacked, &elf->unpacked) {
		*ret = unpacked->bytes;
		if (unpacked->section == section)
			return NULL;
	}
	const Elf_Data *raw = elf_rawdata(section, NULL);
	size_t header = gelf_fsize(elf->handle, ELF_T_CHDR, 1, EV_CURRENT);
	if (!raw || raw->d_size < header)
		return cannot_unpack("a section is cut short");
	uint64_t size = compression->ch_size;
	bool is_zlib = compression->ch_type == ELFCOMPRESS_ZLIB;
	if (!is_zlib && compression->ch_type != COMPRESSED_WITH_ZSTD)
		return cannot_unpack("it is neither zlib nor zstd");
	if (is_zlib && size / MAX_ZLIB_RATIO > raw->d_size)
		return cannot_unpack("a section is cut short");
	TD_AUTO_FREE uint8_t *data = size <= MAX_UNPACKED_BYTES ? malloc(size + 1) : NULL;
	if (!data)
		return cannot_unpack("a section is too large");
	struct td_bytes packed = { (uint8_t *)raw->d_buf + header, raw->d_size - header };
	TD_TRY((is_zlib ? unpack_zlib : unpack_zstd)(packed, data, size));
	*ret = (struct td_bytes){ data, size };
	TD_TRY(td_vec_reserve(&elf->unpacked, 1));
	return td_vec_push(&elf->unpacked,
			   (struct td_unpacked_section){ section, { TD_TAKE(data), size } });
}

// The file keeps what was unpacked.
static struct td_error *read_section(struct td_elf *elf, Elf_Scn *section, bool is_gnu,
				     struct td_bytes *ret)
{
	GElf_Chdr compression;
	if (gelf_getchdr(section, &compression))
		return unpack(elf, section, &compression, ret);
	if (is_gnu)
		elf_compress_gnu(section, 0, 0); // which fails if it has been done
	const Elf_Data *data = elf_getdata(section, NULL);
	if (data && data->d_buf)
		*ret = (struct td_bytes){ data->d_buf, data->d_size };
	return NULL;
}

// In a .dwo file, each type unit may have a section with the same name as the code's unit.
static bool is_settled(const struct td_dwarf *dwarf, enum td_debug_section section)
{
	struct td_bytes bytes = dwarf->sections[section];
	return bytes.size > UNIT_TYPE_OFFSET &&
	       (section != TD_DEBUG_INFO || bytes.data[UNIT_TYPE_OFFSET] != DW_UT_split_type);
}

struct td_error *td_dwarf_read(struct td_dwarf *dwarf, struct td_elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		const char *name = td_elf_section_name(elf, section);
		bool is_gnu = td_starts_with(name, ".zdebug_");
		if (!is_gnu && !td_starts_with(name, ".debug_"))
			continue;
		name = strchr(name, '_') + 1;
		if (!dwarf->has_locations && td_starts_with(name, names[TD_DEBUG_LOC]))
			continue;
		for (unsigned i = 0; i < TD_DEBUG_SECTIONS; i++)
			if (td_starts_with(name, names[i]) &&
			    td_text_equal(name + strlen(names[i]), suffix_of(dwarf, i)) &&
			    !is_settled(dwarf, i))
				TD_TRY(read_section(elf, section, is_gnu, &dwarf->sections[i]));
	}
	return NULL;
}

static Elf_Scn *add_section(Elf *view, size_t name, unsigned type, struct td_bytes bytes)
{
	Elf_Scn *section = elf_newscn(view);
	Elf_Data *data = elf_newdata(section);
	if (!data)
		return NULL;
	data->d_buf = (void *)bytes.data;
	data->d_size = bytes.size;
	GElf_Shdr header = { (GElf_Word)name, type, .sh_size = bytes.size };
	return gelf_update_shdr(section, &header) ? section : NULL;
}

static bool fill_view(struct td_dwarf *dwarf, const struct td_elf *elf)
{
	struct td_writer *table = &dwarf->names;
	td_write_char(table, 0);
	GElf_Ehdr header;
	if (!gelf_getehdr(elf->handle, &header) ||
	    !gelf_newehdr(dwarf->view, header.e_ident[EI_CLASS]))
		return false;
	for (unsigned i = 0; i < TD_DEBUG_CU_INDEX; i++) {
		struct td_bytes bytes = dwarf->sections[i];
		// A supplementary file may have only strings, which libdw would take for no DWARF.
		if (i == TD_DEBUG_LINE && !bytes.size)
			bytes = (struct td_bytes){ (const uint8_t *)"", 1 };
		if (bytes.size && !add_section(dwarf->view, table->size, SHT_PROGBITS, bytes))
			return false;
		td_writef(table, ".debug_%s%s%c", names[i], suffix_of(dwarf, i), 0);
	}
	Elf_Scn *section = add_section(dwarf->view, 0, SHT_STRTAB,
				       (struct td_bytes){ (uint8_t *)table->data, table->size });
	header.e_shstrndx = (GElf_Half)elf_ndxscn(section);
	return section && !table->error && gelf_update_ehdr(dwarf->view, &header);
}

struct td_error *td_dwarf_begin(struct td_dwarf *dwarf, const struct td_elf *elf)
{
	TD_TRY_ALLOC(dwarf->view, elf_clone(elf->handle, ELF_C_EMPTY));
	if (!fill_view(dwarf, elf))
		return td_error_new(TD_INVALID, "the DWARF cannot be read: %s", elf_errmsg(-1));
	dwarf->handle = dwarf_begin_elf(dwarf->view, DWARF_C_READ, NULL);
	return dwarf->handle ? NULL : td_dwarf_error();
}

struct td_error *td_dwarf_open(struct td_dwarf *dwarf, struct td_elf *elf)
{
	return td_dwarf_read(dwarf, elf) ?: td_dwarf_begin(dwarf, elf);
}

void td_dwarf_close(struct td_dwarf *dwarf)
{
	if (dwarf->handle)
		dwarf_end(dwarf->handle);
	elf_end(dwarf->view);
	td_writer_deinit(&dwarf->names);
	*dwarf = (struct td_dwarf){ 0 };
}
