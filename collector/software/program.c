#include "collector/software/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

// The kernel's limits.
#define SCRIPT_LINE_BYTES 256
#define MAX_SCRIPT_DEPTH 5

TD_DEFINE_CLEANUP(Elf, elf_end)

struct td_error *td_words_add(struct td_words *words, const char *format, ...)
{
	TD_TRY(td_vec_reserve(&words->list, 2));
	char *word;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&word, format, arguments);
	va_end(arguments);
	if (length < 0)
		return td_error_no_memory();
	words->list.items[words->list.count++] = word;
	words->list.items[words->list.count] = NULL;
	return NULL;
}

void td_words_deinit(struct td_words *words)
{
	td_vec_each (word, &words->list)
		free(*word);
	td_vec_free(&words->list);
}

static struct td_error *from_errno(void)
{
	return td_error_new(errno == ENOENT ? TD_NO_PROGRAM : TD_CANNOT_RUN, "%m");
}

static struct td_error *open_program(const char *directory, const char *path,
				     struct td_program *program, int *ret_fd)
{
	char joined[2 * PATH_MAX];
	bool is_relative = directory && *path != '/';
	snprintf(joined, sizeof(joined), "%s%s%s", is_relative ? directory : "",
		 is_relative ? "/" : "", path);
	struct stat status;
	if (!realpath(joined, program->path) || stat(program->path, &status) < 0 ||
	    eaccess(program->path, X_OK) < 0)
		return from_errno();
	if (!S_ISREG(status.st_mode))
		return td_error_new(TD_CANNOT_RUN, "it is not a file");
	program->changes_ids = (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
			       (status.st_mode & S_ISGID && status.st_gid != getegid());
	*ret_fd = open(program->path, O_RDONLY | O_CLOEXEC);
	return *ret_fd < 0 ? from_errno() : NULL;
}

static bool has_shadow_memory(Elf *elf)
{
	static const char *const marks[] = { "__asan_init", "__msan_init", "__tsan_init" };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);
		GElf_Sym symbol;
		for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			if (!name || GELF_ST_BIND(symbol.st_info) == STB_WEAK)
				continue;
			for (size_t j = 0; j < TD_COUNT(marks); j++)
				if (!strcmp(name, marks[j]))
					return true;
		}
	}
	return false;
}

static struct td_error *check_loader(Elf *elf, int fd)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_INTERP)
			continue;
		char loader[PATH_MAX] = "";
		if (pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) < 0 ||
		    access(loader, R_OK) < 0)
			return td_error_wrap(from_errno(), "its loader, '%s'", loader);
	}
	return NULL;
}

static struct td_error *check_elf(struct td_program *program, int fd)
{
	elf_version(EV_CURRENT);
	TD_CLEANUP(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Ehdr header;
	if (!elf || !gelf_getehdr(elf, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return td_error_new(TD_CANNOT_RUN,
				    "it is neither an ELF program nor a script that names its "
				    "interpreter after #!");
	program->is_32_bit = header.e_ident[EI_CLASS] == ELFCLASS32;
	if (header.e_machine != (program->is_32_bit ? EM_386 : EM_X86_64))
		return td_error_new(TD_CANNOT_RUN, "it is not an x86-64 or i386 program");
	program->has_shadow_memory = has_shadow_memory(elf);
	return check_loader(elf, fd);
}

// `line` follows the "#!". As in the kernel, all after the interpreter is one argument.
static struct td_error *add_interpreter(struct td_words *words, char *line, const char *script)
{
	size_t length = strcspn(line, "\n");
	while (length && strchr(" \t", line[length - 1]))
		length--;
	line[length] = '\0';
	const char *name = line + strspn(line, " \t");
	int name_length = (int)strcspn(name, " \t");
	if (!name_length)
		return td_error_new(TD_CANNOT_RUN, "it names no interpreter after #!");
	if (name[name_length - 1] == '\r')
		return td_error_new(TD_NO_PROGRAM,
				    "the name of its interpreter ends in a carriage return; "
				    "save it with Unix line endings");
	const char *argument = name + name_length + strspn(name + name_length, " \t");
	if (!words->list.count)
		TD_TRY(td_words_add(words, "%s", script));
	if (*argument)
		TD_TRY(td_words_add(words, "%s", argument));
	return td_words_add(words, "%.*s", name_length, name);
}

struct td_error *td_program_find(struct td_program *program, const char *directory,
				 const char *path)
{
	*program = (struct td_program){ 0 };
	const char *file = path;
	for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
		TD_AUTO_CLOSE int fd = -1;
		char line[SCRIPT_LINE_BYTES] = "";
		struct td_error *err = open_program(directory, file, program, &fd);
		if (!err && pread(fd, line, sizeof(line) - 1, 0) < 0)
			err = from_errno();
		bool is_script = !strncmp(line, "#!", 2);
		if (!err && is_script)
			err = add_interpreter(&program->script_words, line + 2, file);
		else if (!err)
			err = check_elf(program, fd);
		if (err || !is_script)
			return depth ? td_error_wrap(err, "its interpreter, '%s'", file) : err;
		file = *td_vec_last(&program->script_words.list);
	}
	return td_error_new(TD_CANNOT_RUN, "its interpreters are scripts, more than %d deep",
			    MAX_SCRIPT_DEPTH);
}

void td_program_deinit(struct td_program *program)
{
	td_words_deinit(&program->script_words);
}
