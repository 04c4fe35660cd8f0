#include "trace/symbols/kcore.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"
#include "base/search.h"
#include "base/text.h"

#define MAX_RANGE_BYTES ((uint64_t)1 << 30)
#define MAX_SEGMENTS 4096
#define MAX_FUNCTIONS 4000000
#define MAX_LINE_BYTES 1024 // the kernel allows 512 for a name

static struct td_error *add_function(struct td_kcore *kcore, uint64_t address, const char *name)
{
	if (kcore->functions.count == MAX_FUNCTIONS)
		return td_error_new(TD_INVALID, "kallsyms has over %d functions", MAX_FUNCTIONS);
	struct td_kernel_function function = { address };
	TD_TRY(td_names_intern(&kcore->names, name, &function.name));
	return td_vec_push(&kcore->functions, function);
}

// ADDRESS TYPE NAME [MODULE]
static struct td_error *take_symbol(struct td_kcore *kcore, char *line)
{
	const char *words[3];
	for (size_t i = 0; i < TD_COUNT(words); i++)
		words[i] = strtok_r(NULL, " \t\n", &line) ?: "";
	uint64_t address = 0;
	if (!td_parse_u64(words[0], 16, &address))
		return NULL;
	if (td_text_equal(words[2], "_text"))
		kcore->text = address;
	else if (td_text_equal(words[2], "_stext"))
		kcore->stext = address;
	else if (td_text_equal(words[2], "_etext"))
		kcore->etext = address;
	else if (strpbrk(words[1], "tTwW"))
		return add_function(kcore, address, words[2]);
	return NULL;
}

static int compare_functions(const void *left, const void *right)
{
	const struct td_kernel_function *a = left, *b = right;
	return TD_COMPARE(a->address, b->address) ?: TD_COMPARE(a->name, b->name);
}

struct td_error *td_kcore_read_symbols(struct td_kcore *kcore, FILE *kallsyms)
{
	for (char line[MAX_LINE_BYTES]; fgets(line, sizeof(line), kallsyms);)
		TD_TRY(take_symbol(kcore, line));
	if (ferror(kallsyms))
		return td_error_os("cannot read kallsyms");
	td_vec_sort(&kcore->functions, compare_functions);
	return NULL;
}

struct td_error *td_kcore_open(struct td_kcore *kcore, int fd)
{
	kcore->fd = fd;
	Elf64_Ehdr header = { 0 };
	if (pread(fd, &header, sizeof(header), 0) < 0)
		return td_error_os("cannot read kcore");
	if (memcmp(header.e_ident, ELFMAG "\2", SELFMAG + 1) == 0 &&
	    header.e_phnum <= MAX_SEGMENTS) {
		TD_TRY(td_vec_resize(&kcore->segments, header.e_phnum));
		ssize_t size = (ssize_t)(header.e_phnum * sizeof(Elf64_Phdr));
		if (pread(fd, kcore->segments.items, (size_t)size, (off_t)header.e_phoff) == size)
			return NULL;
	}
	return td_error_new(TD_INVALID, "kcore is not the core file of a 64-bit kernel");
}

static struct td_error *copy_functions(const struct td_kcore *kcore, uint64_t address,
				       uint64_t size, struct td_elf_writer *image)
{
	const struct td_kernel_function *all = kcore->functions.items;
	size_t at = td_count_leading(i, kcore->functions.count, all[i].address < address);
	for (; at < kcore->functions.count && all[at].address - address < size; at++)
		TD_TRY(td_elf_writer_add_function(image, all[at].address, 0,
						  kcore->names.list.items[all[at].name]));
	return NULL;
}

static struct td_error *read_code(int fd, uint64_t offset, const struct td_written_code *code)
{
	size_t got = 0;
	if (lseek(fd, (off_t)offset, SEEK_SET) >= 0)
		TD_TRY(td_error_wrap(td_read_all(fd, code->bytes, code->size, &got), "kcore"));
	if (got < code->size)
		return td_error_new(TD_INVALID, "kcore is cut short in the code at 0x%" PRIx64,
				    code->address);
	return NULL;
}

struct td_error *td_kcore_copy(const struct td_kcore *kcore, uint64_t address, uint64_t size,
			       struct td_elf_writer *image)
{
	td_vec_each (segment, &kcore->segments) {
		uint64_t start = TD_MAX(address, segment->p_vaddr);
		uint64_t offset = start - segment->p_vaddr, skipped = start - address;
		if (segment->p_type != PT_LOAD || offset >= segment->p_filesz || skipped >= size)
			continue;
		size = TD_MIN(size - skipped, segment->p_filesz - offset);
		size = TD_MIN(size, MAX_RANGE_BYTES);
		TD_TRY(td_elf_writer_add_code(image, start, size, &(uint8_t *){ NULL }));
		TD_TRY(read_code(kcore->fd, segment->p_offset + offset, td_vec_last(&image->code)));
		return copy_functions(kcore, start, size, image);
	}
	return NULL;
}

void td_kcore_deinit(struct td_kcore *kcore)
{
	td_closep(&kcore->fd);
	td_vec_free(&kcore->segments);
	td_vec_free(&kcore->functions);
	td_names_deinit(&kcore->names);
}
